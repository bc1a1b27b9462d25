#include "objwire/runtime/internal/alternatives.h"

#include <algorithm>

#include "objwire/runtime/internal/names.h"

namespace objwire::internal {
namespace {

template <class... T>
constexpr Forms kForms = ((1U << Value::kIndexOf<T>) | ...);
constexpr Forms kAll = 0xffff;
constexpr Forms kNil = kForms<std::monostate>;
constexpr Forms kIntegers = kForms<std::int64_t, std::uint64_t>;

bool KnowsEveryKey(const Type& type, const Value& boxed) {
  const auto* map = boxed.If<Value::Map>();
  return type.kind != Kind::kStruct || map == nullptr ||
         std::ranges::all_of(*map, [&type](const auto& entry) {
           const auto* name = entry.first.template If<std::string>();
           return name != nullptr && FindNamed(type.fields, *name) != nullptr;
         });
}

// Null if there is none. Throws if there are several.
template <class Suits>
const Field* OnlyOne(const Value& boxed, const Type& variant, Suits suits) {
  const Field* found = nullptr;
  for (const Field& field : variant.fields) {
    if (!suits(field)) continue;
    if (found != nullptr) {
      throw Error(Code::kBadArguments, ToString(boxed) + " could be either " +
                                           Printable(found->name) + " or " + Printable(field.name) +
                                           "; say which, as in {\"" + Printable(field.name) +
                                           "\": ...}");
    }
    found = &field;
  }
  return found;
}

}  // namespace

Forms FormsGivenBy(const Type& type) {
  switch (type.kind) {
    case Kind::kVoid:
      return kNil;
    case Kind::kBool:
      return kForms<bool>;
    case Kind::kInt:
    case Kind::kUint:
      return kIntegers;
    case Kind::kFloat:
    case Kind::kDouble:
      return kForms<double>;
    case Kind::kEnum:
      return type.enumerators.empty() ? kIntegers : kForms<std::string>;
    case Kind::kString:
    case Kind::kSelector:
      return kForms<std::string>;
    case Kind::kBytes:
    case Kind::kProtobuf:
      return kForms<Bytes>;
    case Kind::kDuration:
      return kForms<AnyDuration>;
    case Kind::kTime:
      return kForms<AnyTime>;
    case Kind::kList:
    case Kind::kTuple:
      return IsNone(type) ? kNil : IsComplex(type) ? kForms<AnyComplex> : kForms<Value::List>;
    case Kind::kMap:
    case Kind::kStruct:
      return kForms<Value::Map>;
    case Kind::kObject:
    case Kind::kCallback:
      return kForms<Ref>;
    case Kind::kArray:
      return kForms<AnyArray>;
    case Kind::kStream:
      return kForms<AnyStream>;
    case Kind::kConverted:
      return FormsGivenBy(type.item());
    case Kind::kOptional:
    case Kind::kValue:
    case Kind::kVariant:
      return kAll;
    case Kind::kOpaque:
      break;
  }
  return 0;
}

Forms FormsTakenBy(const Type& type) {
  const Forms own = FormsGivenBy(type);
  switch (type.kind) {
    case Kind::kInt:
    case Kind::kUint:
    case Kind::kFloat:
    case Kind::kDouble:
      return kIntegers | kForms<double>;
    case Kind::kEnum:
      return own | kIntegers | (type.is_flags ? kForms<Value::List> : 0);
    case Kind::kBytes:
    case Kind::kList:
      return own | kForms<AnyArray>;
    case Kind::kTuple:
      if (IsNone(type)) return own;
      return own | kForms<AnyArray, Value::List> |
             (IsComplex(type) ? kIntegers | kForms<double> : 0);
    case Kind::kArray:
      return own | kForms<Bytes, Value::List>;
    case Kind::kObject:
    case Kind::kCallback:
    case Kind::kStream:
      return own | kNil;
    case Kind::kConverted:
      return FormsTakenBy(type.item());
    default:
      return own;
  }
}

Value BoxAlternative(const Type& variant, const Field& alternative, Value content) {
  const Forms forms = FormsGivenBy(*alternative.type);
  const auto looks_alike = [&](const Field& other) {
    return &other != &alternative && (FormsGivenBy(*other.type) & forms) != 0;
  };
  const bool is_plain = (forms & kForms<Value::Map>) == 0 &&
                        (!content.is_nil() || IsNone(*alternative.type)) &&
                        std::ranges::none_of(variant.fields, looks_alike);
  if (is_plain) return content;
  Value::Map labelled;
  labelled.emplace_back(alternative.name, std::move(content));
  return labelled;
}

Choice ChooseAlternative(const Value& boxed, const Type& variant) {
  const auto* map = boxed.If<Value::Map>();
  if (const auto* label =
          map != nullptr && map->size() == 1 ? map->front().first.If<std::string>() : nullptr) {
    if (const Field* labelled =
            OnlyOne(boxed, variant, [label](const Field& field) { return field.name == *label; }))
      return {*labelled, map->front().second};
  }
  const Forms form = 1U << boxed.variant().index();
  for (const auto forms_of : {FormsGivenBy, FormsTakenBy}) {
    const auto suits = [&](const Field& field) {
      return (forms_of(*field.type) & form) != 0 && KnowsEveryKey(field.type->on_wire(), boxed);
    };
    if (const Field* only = OnlyOne(boxed, variant, suits)) return {*only, boxed};
  }
  if (map == nullptr || map->empty()) ThrowMisfit(boxed, variant);
  throw Error(Code::kBadArguments, "a map with the key " + ToString(map->front().first) +
                                       " does not fit " + ToString(variant));
}

}  // namespace objwire::internal
