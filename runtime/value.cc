#include "objwire/runtime/value.h"

#include <array>
#include <charconv>
#include <chrono>
#include <format>
#include <ostream>

namespace objwire {

namespace {

// As std::visit, but most values need no jump through a table.
template <class Variant, class Use>
[[gnu::always_inline]] inline decltype(auto) Visit(Variant& variant, Use use) {
  switch (variant.index()) {
    case Value::kIndexOf<std::int64_t>:
      return use(*std::get_if<std::int64_t>(&variant));
    case Value::kIndexOf<double>:
      return use(*std::get_if<double>(&variant));
    case Value::kIndexOf<std::string>:
      return use(*std::get_if<std::string>(&variant));
    case Value::kIndexOf<Value::List>:
      return use(*std::get_if<Value::List>(&variant));
    case Value::kIndexOf<Value::Map>:
      return use(*std::get_if<Value::Map>(&variant));
    default:
      return std::visit(use, variant);
  }
}

}  // namespace

Value::Value(double number) : variant_(number) {}
Value::Value(std::string text) : variant_(std::move(text)) {}
Value::Value(Bytes bytes) : variant_(std::move(bytes)) {}
Value::Value(List list) : variant_(std::move(list)) {}
Value::Value(Map map) : variant_(std::move(map)) {}
Value::Value(Ref ref) : Value() {
  if (ref) Become<Ref>(std::move(ref));
}
Value::Value(AnyArray array) : variant_(std::move(array)) {}
Value::Value(AnyStream stream) : Value() {
  if (stream.source) Become<AnyStream>(std::move(stream));
}
Value::Value(AnyDuration duration) : variant_(duration) {}
Value::Value(AnyTime time) : variant_(time) {}
Value::Value(AnyComplex number) : variant_(number) {}

Value::Value(const Value& other) {
  Visit(other.variant_, [this]<class T>(const T& content) { Become<T>(content); });
}
Value::Value(Value&& other) noexcept {
  Visit(other.variant_, [this]<class T>(T& content) { Become<T>(std::move(content)); });
}
void Value::Destroy() noexcept {
  Visit(variant_, [](auto& content) { std::destroy_at(&content); });
}

// Both go through a temporary, as `other` may be part of this value.
Value& Value::operator=(const Value& other) { return *this = Value(other); }
Value& Value::operator=(Value&& other) noexcept {
  Value taken(std::move(other));
  std::destroy_at(this);
  std::construct_at(this, std::move(taken));
  return *this;
}

bool operator==(const Value& a, const Value& b) {
  return Visit(a.variant_, [&b]<class T>(const T& content) {
    const T* other = b.If<T>();
    return other != nullptr && content == *other;
  });
}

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

std::string ToString(AnyDuration duration) {
  if (duration.fraction != 0)
    return std::format("{:.15g}ns", static_cast<double>(duration.nanoseconds) + duration.fraction);
  std::int64_t count = duration.nanoseconds;
  std::size_t unit = 0;
  for (; unit < 3 && count % 1000 == 0; ++unit) count /= 1000;
  return std::to_string(count) + std::array{"ns", "us", "ms", "s"}.at(unit);
}

std::string ToString(AnyTime time) {
  using std::chrono::nanoseconds;
  std::string text =
      std::format("{:%FT%T}", std::chrono::sys_time(nanoseconds(time.since_epoch.nanoseconds)));
  text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  return text + 'Z';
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
    Text operator()(AnyDuration duration) const { return "the duration " + ToString(duration); }
    Text operator()(AnyComplex number) const {
      return std::format("{}{:+}i", number.real, number.imaginary);
    }
    Text operator()(AnyTime time) const { return "the time " + ToString(time); }
  };
  return std::visit(Printer{}, value.variant());
}

std::ostream& operator<<(std::ostream& out, const Value& value) { return out << ToString(value); }

}  // namespace objwire
