#include "objwire/runtime/value.h"

#include <utf8.h>

#include <array>
#include <charconv>
#include <ostream>

namespace objwire {

Value::Value() = default;
Value::Value(double number) : variant_(number) {}
Value::Value(std::string text) : variant_(std::move(text)) {}
Value::Value(Bytes bytes) : variant_(std::move(bytes)) {}
Value::Value(List list) : variant_(std::move(list)) {}
Value::Value(Map map) : variant_(std::move(map)) {}
Value::Value(Ref ref) {
  if (ref) variant_ = std::move(ref);
}
Value::Value(const Value& other) = default;
Value::Value(Value&& other) noexcept = default;
Value::~Value() = default;

// Both go through a temporary, as `other` may be part of this value.
Value& Value::operator=(const Value& other) {
  variant_ = Variant(other.variant_);
  return *this;
}
Value& Value::operator=(Value&& other) noexcept {
  Variant taken(std::move(other.variant_));
  variant_ = std::move(taken);
  return *this;
}

bool operator==(const Value& a, const Value& b) { return a.variant_ == b.variant_; }

const Value* Value::Find(std::string_view key) const {
  if (const auto* map = If<Map>()) {
    for (const auto& [name, value] : *map) {
      if (const auto* text = name.If<std::string>(); text != nullptr && *text == key) return &value;
    }
  }
  return nullptr;
}

std::size_t Value::Footprint() const {
  std::size_t bytes = sizeof(Value);
  if (const auto* text = If<std::string>()) bytes += text->size();
  if (const auto* data = If<Bytes>()) bytes += data->size();
  if (const auto* list = If<List>()) {
    for (const Value& item : *list) bytes += item.Footprint();
  }
  if (const auto* map = If<Map>()) {
    for (const auto& [key, item] : *map) bytes += key.Footprint() + item.Footprint();
  }
  return bytes;
}

std::string ToString(const Value& value) {
  struct Printer {
    using Text = std::string;
    Text operator()(std::monostate) const { return "nil"; }
    Text operator()(bool flag) const { return flag ? "true" : "false"; }
    Text operator()(std::int64_t number) const { return std::to_string(number); }
    Text operator()(std::uint64_t number) const { return std::to_string(number); }
    Text operator()(double number) const {
      std::array<char, 32> digits{};
      Text text(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
      return text.find_first_of(".en") == Text::npos ? text + ".0" : text;
    }
    Text operator()(const Text& text) const { return '"' + Printable(text, 60) + '"'; }
    Text operator()(const Bytes& bytes) const { return std::to_string(bytes.size()) + " bytes"; }
    Text operator()(const Value::List& list) const {
      return "a list of " + std::to_string(list.size());
    }
    Text operator()(const Value::Map& map) const {
      return "a map of " + std::to_string(map.size());
    }
    Text operator()(const Ref& /*ref*/) const { return "an object"; }
  };
  return std::visit(Printer{}, value.variant());
}

std::ostream& operator<<(std::ostream& out, const Value& value) { return out << ToString(value); }

std::string Printable(std::string_view text, std::size_t limit) {
  const bool cut = text.size() > limit;
  text = text.substr(0, limit);
  std::string out;
  const auto escape = [&out](unsigned char byte) {
    constexpr std::string_view kDigits = "0123456789abcdef";
    out += {'\\', 'x', kDigits[byte >> 4], kDigits[byte & 15]};
  };
  while (!text.empty()) {
    const std::size_t valid = utf8::find_invalid(text.begin(), text.end()) - text.begin();
    for (std::size_t i = 0; i < valid; ++i) {
      const auto byte = static_cast<unsigned char>(text[i]);
      if (byte < 0x20 || byte == 0x7f) {
        escape(byte);
      } else if (byte == 0xc2 && static_cast<unsigned char>(text[i + 1]) < 0xa0) {
        escape(text[++i]);  // Terminals obey U+0080 to U+009F too.
      } else {
        out += text[i];
      }
    }
    if (valid == text.size()) break;
    escape(text[valid]);
    text.remove_prefix(valid + 1);
  }
  return cut ? out + "..." : out;
}

bool IsUtf8(std::string_view text) {
  // Most text is ASCII, which this passes a word at a time.
  std::size_t i = 0;
  for (std::uint64_t word = 0; i + sizeof word <= text.size(); i += sizeof word) {
    __builtin_memcpy(&word, text.data() + i, sizeof word);
    if ((word & 0x8080808080808080) != 0) break;
  }
  while (i < text.size() && static_cast<unsigned char>(text[i]) < 0x80) ++i;
  return i == text.size() || utf8::is_valid(text.begin() + i, text.end());
}

}  // namespace objwire
