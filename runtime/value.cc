#include "objwire/runtime/value.h"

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
Value::Value(AnyArray array) : variant_(std::move(array)) {}
Value::Value(AnyStream stream) {
  if (stream.source) variant_ = std::move(stream);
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
  if (const auto* array = If<AnyArray>()) bytes += array->bytes().size();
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
    Text operator()(const AnyArray& array) const { return "an array of " + ToString(array); }
    Text operator()(const AnyStream& /*stream*/) const { return "a stream"; }
  };
  return std::visit(Printer{}, value.variant());
}

std::ostream& operator<<(std::ostream& out, const Value& value) { return out << ToString(value); }

}  // namespace objwire
