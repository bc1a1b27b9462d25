#include "objwire/client/input/fitting.h"

#include <algorithm>
#include <cmath>

#include "objwire/runtime/internal/alternatives.h"
#include "objwire/runtime/internal/names.h"
#include "objwire/runtime/type_of.h"

namespace objwire::input {

namespace {

bool IsFloat(const Type& type) {
  return type.kind == Kind::kFloat || type.dtype == Dtype::kFloat32;
}

}  // namespace

// Types may be recursive, so it takes a deep one to have a float.
bool HasFloat(const Type& type, int depth) {
  return IsFloat(type) || depth == 4 ||
         std::ranges::any_of(
             type.fields, [depth](const Field& field) { return HasFloat(*field.type, depth + 1); });
}

const Type& Unwrapped(const Type& type) {
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): no Type is a temporary.
  return type.kind == Kind::kOptional && type.item().kind != Kind::kOptional ? type.item() : type;
}

const Type& Unwrapped(const Type& type, const Value& value) {
  const Type& inner = Unwrapped(type);
  if (inner.kind != Kind::kVariant) return inner;
  const Result<internal::Choice> choice =
      Try([&] { return internal::ChooseAlternative(value, inner); });
  return choice.ok() && &choice.value().content == &value
             ? Unwrapped(*choice.value().alternative.type)
             : inner;
}

const Type& MemberType(const Type& type, const Value& key, std::size_t position) {
  if (type.kind == Kind::kList) return type.item();
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): no Type is a temporary.
  if (type.kind == Kind::kArray) return type;
  if (type.kind == Kind::kMap) return *type.item().fields[1].type;
  if (const auto* name = key.If<std::string>()) {
    const Field* named = internal::FindNamed(type.fields, *name);
    return named != nullptr ? *named->type : TypeOf<Value>();
  }
  return type.kind == Kind::kTuple && position < type.fields.size() ? *type.fields[position].type
                                                                    : TypeOf<Value>();
}

void RoundFloats(Value& value, const Type& declared) {
  const Type& type = Unwrapped(declared, value);
  if (type.kind == Kind::kValue) return;
  if (const auto* array = value.If<AnyArray>(); array != nullptr &&
                                                array->dtype() == Dtype::kFloat64 &&
                                                type.kind != Kind::kArray && HasFloat(type))
    value = internal::ToLists(*array);
  if (Value::List parts;
      internal::IsComplex(type) && internal::MembersOfTuple(value, type, parts) == &parts)
    value = std::move(parts);
  if (const auto* real = value.If<double>(); real != nullptr && IsFloat(type)) {
    const auto nearest = static_cast<float>(*real);
    if (std::isinf(nearest) && !std::isinf(*real))
      throw Error(Code::kBadArguments, ToString(value) + " does not fit float");
    value = static_cast<double>(nearest);
  } else if (auto* list = value.If<Value::List>()) {
    for (std::size_t i = 0; i < list->size(); ++i) RoundFloats((*list)[i], MemberType(type, {}, i));
  } else if (auto* map = value.If<Value::Map>()) {
    for (auto& [key, item] : *map) RoundFloats(item, MemberType(type, key, 0));
  }
}

}  // namespace objwire::input
