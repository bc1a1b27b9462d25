#include "objwire/client/cli/type_reader.h"

#include <charconv>

#include "objwire/runtime/runtime.h"

namespace objwire::cli {
namespace {

Error NoType(std::string_view text) {
  return {Code::kBadArguments, "\"" + Printable(text) + "\" is no type"};
}

// What stands between the bracket that `text` starts with and its partner, split at its commas.
// Leaves in `text` what follows.
std::vector<std::string_view> TakeBracketed(std::string_view& text) {
  std::vector<std::string_view> parts;
  std::size_t start = 1;
  for (std::size_t at = 1, open = 1; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '<' || letter == '(') ++open;
    if ((letter == '>' && text[at - 1] != '-') || letter == ')') --open;
    if (open != 0 && (open != 1 || letter != ',')) continue;
    if (at != 1 || open != 0) parts.push_back(text.substr(start, at - start));
    if (open == 0) return text.remove_prefix(at + 1), parts;
    start = text.find_first_not_of(' ', at + 1);
  }
  throw NoType(text);
}

template <class... T>
std::vector<const Type*> TypesOf() {
  return {&TypeOf<T>()...};
}

}  // namespace

TypeReader::TypeReader(Description other) : other_(std::move(other)) {
  using std::chrono::duration;
  using std::chrono::nanoseconds;
  using std::chrono::sys_time;
  for (const Type* type :
       TypesOf<void, bool, std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t,
               std::uint16_t, std::uint32_t, std::uint64_t, float, double, std::string, Bytes,
               Value, Selector, Ref, AnyArray, std::monostate, nanoseconds, duration<double>,
               sys_time<nanoseconds>, sys_time<duration<double>>>())
    by_text_[ToString(*type)] = type;
  for (const Type* type : other_.types) {
    if (type->kind != Kind::kStruct && type->enumerators.empty())
      by_text_.try_emplace(ToString(*type), type);
  }
}

Type& TypeReader::Declare(const std::string& name) {
  Type& type = types_.emplace_back(Type{.name = name});
  by_text_[Printable(name)] = &type;
  return type;
}

const Type& TypeReader::Read(std::string_view text, int depth) {
  constexpr int kDeepest = 100;
  constexpr std::string_view kArrow = " -> ";
  if (const auto known = by_text_.find(text); known != by_text_.end()) return *known->second;
  if (text.empty() || depth == kDeepest) throw NoType(text);
  const std::string_view name = text.substr(0, text.find_first_of("<("));
  std::string_view rest = text.substr(name.size());
  std::optional<Type> type;
  if (rest.starts_with('(') && name == "callback") {
    std::vector<std::string_view> parts = TakeBracketed(rest);
    if (!rest.starts_with(kArrow)) throw NoType(text);
    type = Type{.kind = Kind::kCallback, .fields = ReadEach(parts, depth)};
    type->fields.insert(type->fields.begin(), {"", &Read(rest.substr(kArrow.size()), depth + 1)});
  } else if (rest.starts_with('<')) {
    type = ReadTemplate(name, TakeBracketed(rest), depth);
    if (type && (!rest.empty() || type->kind == Kind::kVoid)) throw NoType(text);
  }
  const Type& kept =
      types_.emplace_back(type.value_or(Type{.kind = Kind::kObject, .name = std::string(text)}));
  by_text_.emplace(text, &kept);
  return kept;
}

// The type is void if it has the wrong arguments.
std::optional<Type> TypeReader::ReadTemplate(std::string_view name,
                                             std::vector<std::string_view> arguments, int depth) {
  const auto with = [&](Kind kind, std::size_t count) {
    return arguments.size() == count ? Type{.kind = kind, .fields = ReadEach(arguments, depth)}
                                     : Type();
  };
  if (name == "optional") return with(Kind::kOptional, 1);
  if (name == "list") return with(Kind::kList, 1);
  if (name == "stream") return with(Kind::kStream, 1);
  if (name == "tuple") return with(Kind::kTuple, arguments.size());
  if (name == "variant") {
    Type variant = with(Kind::kVariant, arguments.size());
    for (Field& field : variant.fields) field.name = internal::LabelOf(*field.type);
    return variant;
  }
  if (name == "map") {
    const Type& entry = types_.emplace_back(with(Kind::kTuple, 2));
    if (entry.fields.empty()) return Type();
    return Type{.kind = Kind::kMap, .fields = {{"", &entry}}};
  }
  if (name != "array" && name != "ndarray" && name != internal::kComplexName) return std::nullopt;
  if (arguments.empty()) return Type();
  const std::string_view last = arguments.back();
  if (name == "ndarray")
    return DtypeNamed(last) ? Type{.kind = Kind::kArray, .dtype = DtypeNamed(last)} : Type();
  name == "array" ? arguments.pop_back() : arguments.push_back(last);
  Type type = name == "array" ? with(Kind::kList, 1) : with(Kind::kTuple, 2);
  if (name != "array") return type.name = name, type;
  return std::from_chars(last.data(), last.data() + last.size(), type.length).ec == std::errc()
             ? type
             : Type();
}

std::vector<Field> TypeReader::ReadEach(const std::vector<std::string_view>& texts, int depth) {
  std::vector<Field> fields;
  fields.reserve(texts.size());
  for (const std::string_view text : texts)
    fields.push_back({"", &Read(text, depth + 1), fields.size()});
  return fields;
}

}  // namespace objwire::cli
