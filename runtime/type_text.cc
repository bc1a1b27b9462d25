// Types as people read them, and as Objective-C encodes them.
#include <algorithm>
#include <bit>

#include "objwire/runtime/type.h"

namespace objwire {
namespace {

// A peer can describe a type whose spelling is exponentially long, so spelling stops here.
constexpr std::size_t kLongestSpelling = 1000;

void Spell(const Type& type, std::string& out);

void SpellList(std::span<const Field> fields, std::string& out) {
  for (const Field& field : fields) {
    if (&field != fields.data()) out += ", ";
    Spell(*field.type, out);
  }
}

void Spell(const Type& type, std::string& out) {
  if (out.size() > kLongestSpelling) return;
  const auto generic = [&](std::string_view name, std::span<const Field> fields) {
    out.append(name).append("<");
    SpellList(fields, out);
    if (type.length != 0) out += ", " + std::to_string(type.length);
    out += '>';
  };
  switch (type.kind) {
    case Kind::kVoid:
      out += "void";
      break;
    case Kind::kBool:
      out += "bool";
      break;
    case Kind::kInt:
      out += "int" + std::to_string(type.bits);
      break;
    case Kind::kUint:
      out += "uint" + std::to_string(type.bits);
      break;
    case Kind::kFloat:
      out += "float";
      break;
    case Kind::kDouble:
      out += "double";
      break;
    case Kind::kString:
      out += "string";
      break;
    case Kind::kBytes:
      out += "bytes";
      break;
    case Kind::kDuration:
      out += type.is_real ? "duration<double>" : "duration";
      break;
    case Kind::kTime:
      out += type.is_real ? "time<double>" : "time";
      break;
    case Kind::kValue:
      out += "value";
      break;
    case Kind::kSelector:
      out += "selector";
      break;
    case Kind::kOptional:
      generic("optional", type.fields);
      break;
    case Kind::kList:
      generic(type.length != 0 ? "array" : "list", type.fields);
      break;
    case Kind::kMap:
      generic("map", type.item().fields);
      break;
    case Kind::kTuple:
      if (internal::IsNone(type)) {
        out += internal::kNoneName;
      } else if (internal::IsComplex(type)) {
        generic(internal::kComplexName, std::span(type.fields).first(1));
      } else {
        generic("tuple", type.fields);
      }
      break;
    case Kind::kVariant:
      generic("variant", type.fields);
      break;
    case Kind::kConverted:
      Spell(type.item(), out);
      break;
    case Kind::kArray:
      out += type.dtype ? "ndarray<" + std::string(ToString(*type.dtype)) + '>' : "ndarray";
      break;
    case Kind::kStream:
      generic("stream", type.fields);
      break;
    case Kind::kCallback:
      out += "callback(";
      SpellList(std::span(type.fields).subspan(1), out);
      out += ") -> ";
      Spell(type.item(), out);
      break;
    case Kind::kObject:
      out += type.name.empty() ? "object" : Printable(type.name);
      break;
    case Kind::kEnum:
    case Kind::kStruct:
    case Kind::kProtobuf:
    case Kind::kOpaque:
      out += Printable(type.name);
      break;
  }
}

void Encode(const Type& type, std::vector<const Type*>& open, std::string& out, int depth = 0) {
  // A type that a peer described may hold itself with no struct between, or double at each level.
  if (depth > 256 || out.size() > (std::size_t{1} << 20))
    throw Error(Code::kTooLarge, "a type's encoding is past the limit of 256 levels or 1 MiB");
  const auto record = [&](std::string_view name, std::span<const Field> fields) {
    out.append("{").append(name);
    if (std::ranges::find(open, &type) == open.end()) {  // A recursive struct stops at its name.
      open.push_back(&type);
      out += '=';
      for (const Field& field : fields) Encode(*field.type, open, out, depth + 1);
      open.pop_back();
    }
    out += '}';
  };
  const int width = std::countr_zero(static_cast<unsigned>(type.bits / 8));
  switch (type.kind) {
    case Kind::kVoid:
      out += 'v';
      break;
    case Kind::kBool:
      out += 'B';
      break;
    case Kind::kInt:
    case Kind::kEnum:
      out += "csiq"[width];
      break;
    case Kind::kUint:
      out += "CSIQ"[width];
      break;
    case Kind::kFloat:
      out += 'f';
      break;
    case Kind::kDouble:
      out += 'd';
      break;
    case Kind::kString:
      out += '*';
      break;
    case Kind::kBytes:
      out += "{list=C}";
      break;
    case Kind::kDuration:
      out += "{duration=q}";
      break;
    case Kind::kTime:
      out += "{time=q}";
      break;
    case Kind::kValue:
      out += "{Value}";
      break;
    case Kind::kArray:
      out += "{Array}";
      break;
    case Kind::kSelector:
      out += ':';
      break;
    case Kind::kObject:
    case Kind::kStream:
      out += type.name == "class" ? '#' : '@';
      break;
    case Kind::kCallback:
      out += "@?";
      break;
    case Kind::kOpaque:
      out += type.name == "long double" ? 'D' : '?';
      break;
    case Kind::kProtobuf:
      out += '{' + type.name + '}';
      break;
    case Kind::kOptional:
      record("optional", type.fields);
      break;
    case Kind::kMap:
      record("map", type.item().fields);
      break;
    case Kind::kTuple:
      record("?", type.fields);
      break;
    case Kind::kVariant:
      record("variant", type.fields);
      break;
    case Kind::kConverted:
      Encode(type.item(), open, out, depth + 1);
      break;
    case Kind::kStruct:
      record(type.name, type.fields);
      break;
    case Kind::kList:
      if (type.length == 0) {
        record("list", type.fields);
      } else {
        out += '[' + std::to_string(type.length);
        Encode(type.item(), open, out, depth + 1);
        out += ']';
      }
      break;
  }
}

}  // namespace

std::string ToString(const Type& type) {
  std::string out;
  Spell(type, out);
  return out;
}

std::string internal::LabelOf(const Type& type) {
  std::string label = ToString(type);
  if (const auto scope = label.rfind("::", label.find('<')); scope != std::string::npos)
    label.erase(0, scope + 2);
  return label;
}

std::string ToString(const Signature& signature) {
  std::string out = "(";
  for (const Type* argument : signature.arguments) {
    if (out.size() > 1) out += ", ";
    Spell(*argument, out);
  }
  return out + ") -> " + ToString(*signature.result);
}

std::string Encoding(const Type& type) {
  std::vector<const Type*> open;
  std::string out;
  Encode(type, open, out);
  return out;
}

std::string Encoding(const Signature& signature) {
  std::string out = Encoding(*signature.result) + "@:";
  for (const Type* argument : signature.arguments) out += Encoding(*argument);
  return out;
}

}  // namespace objwire
