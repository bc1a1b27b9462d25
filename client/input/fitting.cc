#include "objwire/client/input/fitting.h"

#include <algorithm>
#include <cmath>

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

const Type& MemberType(const Type& type, const Value& key, std::size_t position) {
  if (type.kind == Kind::kOptional) return MemberType(type.item(), key, position);
  if (type.kind == Kind::kList) return type.item();
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): no Type is a temporary.
  if (type.kind == Kind::kArray) return type;
  if (type.kind == Kind::kMap) return *type.item().fields[1].type;
  if (type.kind == Kind::kStruct && !key.is_nil()) {
    const auto named = std::ranges::find_if(type.fields, [&key](const Field& field) {
      return key.If<std::string>() != nullptr && field.name == *key.If<std::string>();
    });
    if (named == type.fields.end())
      throw Error(Code::kBadArguments, ToString(type) + " has no field " + ToString(key));
    return *named->type;
  }
  const bool is_record = type.kind == Kind::kTuple || type.kind == Kind::kStruct;
  return is_record && position < type.fields.size() ? *type.fields[position].type : TypeOf<Value>();
}

void RoundFloats(Value& value, const Type& declared) {
  const Type& type = Unwrapped(declared);
  if (type.kind == Kind::kValue) return;
  if (const auto* array = value.If<AnyArray>(); array != nullptr &&
                                                array->dtype() == Dtype::kFloat64 &&
                                                type.kind != Kind::kArray && HasFloat(type))
    value = internal::ToLists(*array);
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
