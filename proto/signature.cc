#include "objwire/proto/signature.h"

#include <map>

#include "objwire/proto/coder.h"

namespace objwire::proto {
namespace {

constexpr int kMaxTypes = 1024;
constexpr int kMaxArguments = 64;

std::uint32_t AddType(const Type& own, wire::Signature& out,
                      std::map<const Type*, std::uint32_t>& indices) {
  const Type& type = own.on_wire();
  if (type.kind == Kind::kOpaque) ThrowCannotTravel(type);
  const auto [known, added] = indices.try_emplace(&type, out.types_size());
  if (!added) return known->second;
  wire::Type& entry = *out.add_types();
  if (type.kind == Kind::kArray) {
    entry.set_kind(wire::Type::VALUE);
    entry.set_is_array(true);
    if (type.dtype) entry.set_dtype(static_cast<wire::Array::Dtype>(*type.dtype));
    return known->second;
  }
  if (type.kind == Kind::kStream) {
    entry.set_kind(wire::Type::OBJECT);
    entry.set_stream_of(1 + AddType(type.item(), out, indices));
    return known->second;
  }
  if (type.is_real) {
    entry.set_kind(wire::Type::VALUE);
    entry.set_unit(type.kind == Kind::kTime ? wire::Value::TIME : wire::Value::DURATION);
    return known->second;
  }
  entry.set_is_variant(type.kind == Kind::kVariant);
  entry.set_is_flags(type.is_flags);
  entry.set_kind(entry.is_variant() ? wire::Type::TUPLE : static_cast<wire::Type::Kind>(type.kind));
  entry.set_bits(type.kind == Kind::kBool ? 0 : type.bits);
  entry.set_length(type.length);
  entry.set_name(type.name);
  for (const Enumerator& enumerator : type.enumerators) {
    wire::Type::Enumerator& added_enumerator = *entry.add_enumerators();
    added_enumerator.set_name(enumerator.name);
    added_enumerator.set_number(enumerator.number);
    added_enumerator.mutable_aliases()->Add(enumerator.aliases.begin(), enumerator.aliases.end());
  }
  for (const Field& field : type.fields) {
    wire::Type::Field& added_field = *entry.add_fields();
    added_field.set_name(field.name);
    added_field.mutable_aliases()->Add(field.aliases.begin(), field.aliases.end());
    added_field.set_type(AddType(*field.type, out, indices));
  }
  return known->second;
}

void Require(bool condition, const char* what) {
  if (!condition) throw Error(Code::kProtocolError, std::string("a signature has ") + what);
}

void CheckShape(const Type& type) {
  const std::size_t count = type.fields.size();
  const bool is_record =
      type.kind == Kind::kTuple || type.kind == Kind::kStruct || type.kind == Kind::kVariant;
  const bool is_callback = type.kind == Kind::kCallback;
  Require(is_record ||
              (is_callback ? count >= 1
                           : count == (IsFieldShape(type) || type.kind == Kind::kStream ? 1 : 0)),
          "a type with the wrong number of fields");
  Require(type.kind == Kind::kEnum || type.enumerators.empty(), "enumerators outside an enum");
  Require(type.kind != Kind::kMap || (type.item().kind == Kind::kTuple &&
                                      type.item().fields.size() == 2 && type.item().name.empty()),
          "a map whose entry is not a pair");
  for (const Field& field : std::span(type.fields).subspan(is_callback ? 1 : 0)) {
    Require(field.type->kind != Kind::kVoid, "a void field");
  }
}

}  // namespace

wire::Signature ToWire(const Signature& signature) {
  wire::Signature out;
  std::map<const Type*, std::uint32_t> indices;
  out.set_result(AddType(*signature.result, out, indices));
  for (const Type* argument : signature.arguments)
    out.add_arguments(AddType(*argument, out, indices));
  if (out.types_size() > kMaxTypes || out.arguments_size() > kMaxArguments) {
    throw Error(Code::kTooLarge, "a signature may have at most 64 arguments and 1024 types");
  }
  return out;
}

ForeignSignature::ForeignSignature(const wire::Signature& description) {
  Require(description.types_size() <= kMaxTypes && description.arguments_size() <= kMaxArguments,
          "too many types or arguments");
  types_.resize(description.types_size());
  const auto type_at = [this](std::uint32_t index) {
    Require(index < types_.size(), "a type index out of range");
    return &types_[index];
  };
  for (std::size_t i = 0; i < types_.size(); ++i) {
    const wire::Type& entry = description.types(static_cast<int>(i));
    Type& type = types_[i];
    Require(wire::Type::Kind_IsValid(entry.kind()), "an unknown kind of type");
    type.kind = static_cast<Kind>(entry.kind());
    if (type.kind == Kind::kInt || type.kind == Kind::kUint || type.kind == Kind::kEnum) {
      Require(entry.bits() >= 8 && entry.bits() <= 64 && std::has_single_bit(entry.bits()),
              "an integer of an odd width");
      type.bits = static_cast<std::uint8_t>(entry.bits());
    }
    if (type.kind == Kind::kBool) type.bits = 8;
    if (type.kind == Kind::kValue && entry.is_array()) {
      type.kind = Kind::kArray;
      if (entry.dtype() != wire::Array::ANY && wire::Array::Dtype_IsValid(entry.dtype()))
        type.dtype = static_cast<Dtype>(entry.dtype());
    }
    if (type.kind == Kind::kValue &&
        (entry.unit() == wire::Value::DURATION || entry.unit() == wire::Value::TIME)) {
      type.kind = entry.unit() == wire::Value::TIME ? Kind::kTime : Kind::kDuration;
      type.is_real = true;
    }
    if (type.kind == Kind::kTuple && entry.is_variant()) type.kind = Kind::kVariant;
    type.is_flags = type.kind == Kind::kEnum && entry.is_flags();
    if (type.kind == Kind::kObject && entry.stream_of() != 0) {
      type.kind = Kind::kStream;
      type.fields.push_back({"", type_at(entry.stream_of() - 1)});
    }
    type.length = entry.length();
    type.name = entry.name();
    for (const auto& field : entry.fields())
      type.fields.push_back({field.name(),
                             type_at(field.type()),
                             type.fields.size(),
                             {field.aliases().begin(), field.aliases().end()}});
    for (const auto& enumerator : entry.enumerators())
      type.enumerators.push_back({enumerator.name(),
                                  enumerator.number(),
                                  {enumerator.aliases().begin(), enumerator.aliases().end()}});
  }
  for (const Type& type : types_) CheckShape(type);
  signature_.result = type_at(description.result());
  for (const std::uint32_t index : description.arguments()) {
    signature_.arguments.push_back(type_at(index));
    Require(signature_.arguments.back()->kind != Kind::kVoid, "a void argument");
  }
}

}  // namespace objwire::proto
