#include "objwire/client/cli/json.h"

#include <google/protobuf/util/json_util.h>
#include <google/protobuf/wrappers.pb.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>
#include <unordered_set>

#include "objwire/client/description.h"
#include "objwire/client/input/fitting.h"
#include "objwire/client/input/times.h"
#include "objwire/runtime/internal/names.h"
#include "objwire/runtime/runtime.h"

namespace objwire::cli {
namespace {

using Json = nlohmann::json;

constexpr std::size_t kDeepest = 100;

Error Bad(const std::string& message) { return {Code::kBadArguments, message}; }

// Builds a Value straight from the parser's events, which keeps the order of keys and shows the
// digits of each number.
class ValueBuilder {
 public:
  bool null() { return Add({}); }
  bool boolean(bool flag) { return Add(flag); }
  bool number_integer(std::int64_t number) { return Add(number); }
  bool number_unsigned(std::uint64_t number) { return Add(number); }
  bool number_float(double number, const std::string& digits) {
    if (digits.find_first_not_of("-0123456789") == std::string::npos) {
      throw Bad(Printable(digits) + " is too large for an integer; write " + Printable(digits) +
                ".0 for the nearest double");
    }
    return Add(number);
  }
  bool string(std::string& text) { return Add(std::move(text)); }
  bool key(std::string& text) {
    open_.back().If<Value::Map>()->emplace_back(std::move(text), Value());
    return true;
  }
  static bool binary(Json::binary_t& /*bytes*/) { return false; }
  bool start_object(std::size_t /*size*/) { return Open(Value::Map()); }
  bool start_array(std::size_t /*size*/) { return Open(Value::List()); }
  bool end_array() { return Add(Close()); }
  bool end_object() { return Add(Unescape(Close())); }
  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const Json::exception& /*error*/) {
    failed_at = position;
    return false;
  }

  Value result;
  std::size_t failed_at = 0;

 private:
  bool Open(Value container) {
    if (open_.size() == kDeepest)
      throw Error(Code::kTooLarge, "the JSON is nested more than 100 deep");
    open_.push_back(std::move(container));
    return true;
  }
  Value Close() {
    Value closed = std::move(open_.back());
    open_.pop_back();
    return closed;
  }
  bool Add(Value value) {
    if (open_.empty()) {
      result = std::move(value);
    } else if (auto* list = open_.back().If<Value::List>()) {
      list->push_back(std::move(value));
    } else {
      open_.back().If<Value::Map>()->back().second = std::move(value);
    }
    return true;
  }
  static Value Unescape(Value object);

  std::vector<Value> open_;
};

std::optional<double> SpecialReal(std::string_view word) {
  if (word == "NaN") return std::nan("");
  if (word == "Infinity") return INFINITY;
  if (word == "-Infinity") return -INFINITY;
  return std::nullopt;
}

// Protobuf's JSON form of bytes is base64.
Bytes FromBase64(const std::string& text) {
  google::protobuf::BytesValue bytes;
  if (!google::protobuf::util::JsonStringToMessage(Json(text).dump(), &bytes).ok())
    throw Bad(ToString(Value(text)) + " is not base64");
  return {bytes.value().begin(), bytes.value().end()};
}

std::string ToQuotedBase64(const Bytes& data) {
  google::protobuf::BytesValue bytes;
  bytes.set_value(data.data(), data.size());
  std::string quoted;
  static_cast<void>(google::protobuf::util::MessageToJsonString(bytes, &quoted));
  return quoted;
}

AnyArray ReadArray(const Value& fields) {
  const Value* name = fields.Find("dtype");
  const Value* data = fields.Find("data");
  const Type type{.kind = Kind::kArray,
                  .dtype = name != nullptr ? DtypeNamed(name->As<std::string>()) : std::nullopt};
  if (!type.dtype || data == nullptr)
    throw Bad("$array needs its data, and a dtype such as uint16");
  Value numbers = *data;
  input::RoundFloats(numbers, type);
  AnyArray array;
  Unbox(numbers, type, &array);
  const Value* shape = fields.Find("shape");
  return shape != nullptr ? AnyArray(array.dtype(), shape->As<Extents>(), array.block()) : array;
}

// Text, or a count of nanoseconds.
Value ReadTime(const Value& written, Kind kind) {
  const auto* text = written.If<std::string>();
  std::optional<AnyDuration> time;
  if (const auto* count = written.If<std::int64_t>()) {
    time = AnyDuration{*count};
  } else if (const auto* real = written.If<double>()) {
    time = input::FromNanoseconds(*real);
  } else if (text != nullptr && kind == Kind::kDuration) {
    time = input::ParseDuration(*text);
  } else if (const auto instant = text != nullptr ? input::ParseInstant(*text) : std::nullopt) {
    time = instant->since_epoch;
  }
  if (time) return kind == Kind::kTime ? Value(AnyTime{*time}) : Value(*time);
  throw Bad(
      ToString(written) +
      (kind == Kind::kTime
           ? " is no time; write one from 1678 to 2261 with its zone, as in 2027-01-09T12:00:00Z"
           : " is no duration; write one of at most 292 years, as in 20ms, 1.5s or 1h30m"));
}

Value ValueBuilder::Unescape(Value object) {
  std::unordered_set<std::string_view> keys;
  for (const auto& [key, value] : *object.If<Value::Map>()) {
    if (!keys.insert(*key.If<std::string>()).second)
      throw Bad("the key " + ToString(key) + " appears twice");
  }
  if (keys.size() != 1) return object;
  if (const Value* bytes = object.Find("$bytes")) return FromBase64(bytes->As<std::string>());
  if (const Value* array = object.Find("$array")) return ReadArray(*array);
  if (const Value* duration = object.Find("$duration")) return ReadTime(*duration, Kind::kDuration);
  if (const Value* time = object.Find("$time")) return ReadTime(*time, Kind::kTime);
  if (const Value* pairs = object.Find("$map")) {
    Value::Map map;
    for (auto& [key, item] : pairs->As<std::vector<std::tuple<Value, Value>>>())
      map.emplace_back(std::move(key), std::move(item));
    return map;
  }
  if (const Value* real = object.Find("$float")) {
    if (const auto special = SpecialReal(real->As<std::string>())) return *special;
    throw Bad("$float is one of NaN, Infinity and -Infinity");
  }
  return object;
}

// Does what only the type can tell; the callee checks the rest.
void Fit(Value& value, const Type& declared) {
  const Type& type = input::Unwrapped(declared, value);
  if ((type.kind == Kind::kDuration || type.kind == Kind::kTime) && !value.is_nil() &&
      value.If<AnyDuration>() == nullptr && value.If<AnyTime>() == nullptr)
    value = ReadTime(value, type.kind);
  if (value.If<double>() != nullptr && (type.kind == Kind::kInt || type.kind == Kind::kUint)) {
    // The parser may have rounded it already.
    throw Bad(ToString(value) + " does not fit " + ToString(type) +
              "; write an integer with digits alone");
  }
  if (auto* list = value.If<Value::List>()) {
    for (std::size_t i = 0; i < list->size(); ++i) Fit((*list)[i], input::MemberType(type, {}, i));
  } else if (auto* map = value.If<Value::Map>()) {
    for (auto& [key, item] : *map) {
      const auto* text = key.If<std::string>();
      // A program's struct may have gained a field, but what a person types is more likely a slip.
      if (type.kind == Kind::kStruct &&
          (text == nullptr || internal::FindNamed(type.fields, *text) == nullptr))
        throw Bad(ToString(type) + " has no field " + ToString(key));
      Fit(item, input::MemberType(type, key, 0));
      if (text != nullptr && type.kind == Kind::kMap && type.item().item().kind != Kind::kString &&
          type.item().item().kind != Kind::kValue) {
        key = ReadArgument(*text, type.item().item());
      }
    }
  }
}

void WriteString(const std::string& text, std::string& out) {
  // Only text that a terminal could take for a command needs all its non-ASCII escaped.
  const bool has_control =
      std::ranges::adjacent_find(text,
                                 [](char a, char b) {
                                   return a == '\xc2' && static_cast<unsigned char>(b) < 0xa0;
                                 }) != text.end() ||
      text.find('\x7f') != std::string::npos;
  out += Json(text).dump(-1, ' ', has_control, Json::error_handler_t::replace);
}

void WriteReal(double real, const Type& type, std::string& out) {
  if (!std::isfinite(real)) {
    out += std::string(R"({"$float":")") +
           (std::isnan(real) ? "NaN"
            : real > 0       ? "Infinity"
                             : "-Infinity") +
           "\"}";
    return;
  }
  std::array<char, 32> digits{};
  const auto written = type.kind == Kind::kFloat || type.dtype == Dtype::kFloat32
                           ? std::to_chars(digits.begin(), digits.end(), static_cast<float>(real))
                           : std::to_chars(digits.begin(), digits.end(), real);
  const std::string_view text(digits.data(), written.ptr);
  out.append(text).append(text.find_first_of(".e") == std::string_view::npos ? ".0" : "");
}

void WriteTime(AnyDuration time, std::string& out) {
  time.fraction == 0
      ? void(out += std::to_string(time.nanoseconds))
      : WriteReal(static_cast<double>(time.nanoseconds) + time.fraction, TypeOf<double>(), out);
}

void Write(const Value& value, const Type& declared, std::string& out);

void WriteArray(const AnyArray& array, std::string& out) {
  constexpr std::size_t kMostShown = 100;
  out += R"({"$array":{"dtype":")" + std::string(ToString(array.dtype())) + R"(","shape":)";
  Write(Value::From(array.shape()), TypeOf<Value>(), out);
  if (!array.empty() && array.size() <= kMostShown) {
    out += R"(,"data":)";
    Write(internal::ToLists(array), {.kind = Kind::kArray, .dtype = array.dtype()}, out);
  }
  out += "}}";
}

void WriteMap(const Value::Map& map, const Type& type, std::string& out) {
  const auto is_name = [&map](const auto& entry) {
    const auto* text = entry.first.template If<std::string>();
    return text != nullptr && !(map.size() == 1 && text->starts_with('$'));
  };
  const bool plain = std::ranges::all_of(map, is_name);
  out += plain ? "{" : R"({"$map":[)";
  for (const auto& [key, item] : map) {
    if (&key != &map.front().first) out += ',';
    if (!plain) out += '[';
    Write(key, TypeOf<Value>(), out);
    out += plain ? ':' : ',';
    Write(item, input::MemberType(type, key, 0), out);
    if (!plain) out += ']';
  }
  out += plain ? "}" : "]}";
}

void Write(const Value& value, const Type& declared, std::string& out) {
  const Type& type = input::Unwrapped(declared, value);
  if (const auto* text = value.If<std::string>()) {
    WriteString(*text, out);
  } else if (const auto* duration = value.If<AnyDuration>()) {
    WriteTime(*duration, out);
  } else if (const auto* number = value.If<AnyComplex>()) {
    Write(Value::List{number->real, number->imaginary}, type, out);
  } else if (const auto* time = value.If<AnyTime>()) {
    WriteTime(time->since_epoch, out);
  } else if (const auto* real = value.If<double>()) {
    WriteReal(*real, type, out);
  } else if (const auto* bytes = value.If<Bytes>()) {
    out += R"({"$bytes":)" + ToQuotedBase64(*bytes) + "}";
  } else if (const auto* list = value.If<Value::List>()) {
    out += '[';
    for (std::size_t i = 0; i < list->size(); ++i) {
      if (i != 0) out += ',';
      Write((*list)[i], input::MemberType(type, {}, i), out);
    }
    out += ']';
  } else if (const auto* map = value.If<Value::Map>()) {
    WriteMap(*map, type, out);
  } else if (const auto* array = value.If<AnyArray>()) {
    WriteArray(*array, out);
  } else if (value.If<AnyStream>() != nullptr) {
    out += R"({"$object":"stream"})";
  } else if (const auto* object = value.If<Ref>()) {
    out += R"({"$object":)";
    WriteString(type.name.empty() ? ToString(*object) : type.name, out);
    out += '}';
  } else {
    out += value.is_nil() ? "null" : ToString(value);
  }
}

}  // namespace

Value ReadJson(std::string_view text) {
  ValueBuilder builder;
  if (Json::sax_parse(text, &builder)) return std::move(builder.result);
  const std::string_view before = text.substr(0, std::max<std::size_t>(builder.failed_at, 1) - 1);
  throw Bad("line " + std::to_string(std::ranges::count(before, '\n') + 1) + ", column " +
            std::to_string(before.size() - (before.rfind('\n') + 1) + 1) + " is not JSON");
}

Value FitArgument(Value value, const Type& type) {
  Fit(value, type);
  input::RoundFloats(value, type);
  return value;
}

Value ReadArgument(std::string_view word, const Type& type) {
  if (!IsUtf8(word)) throw Bad("\"" + Printable(word, 60) + "\" is not valid UTF-8");
  const Kind kind = input::Unwrapped(type).kind;
  const bool wants_text = kind == Kind::kString || kind == Kind::kSelector;
  if (type.kind == Kind::kOptional && word == "null") return {};
  if (wants_text && !word.starts_with('"')) return word;
  if (const auto special = SpecialReal(word);
      special && (kind == Kind::kFloat || kind == Kind::kDouble))
    return *special;

  ValueBuilder builder;
  if (Json::sax_parse(word, &builder)) return FitArgument(std::move(builder.result), type);
  const auto has = [&](Kind alternative) {
    return std::ranges::any_of(input::Unwrapped(type).fields, [alternative](const Field& field) {
      return field.type->kind == alternative;
    });
  };
  if (kind == Kind::kVariant && !has(Kind::kString)) {
    if (has(Kind::kDuration) && input::ParseDuration(word)) return ReadTime(word, Kind::kDuration);
    if (has(Kind::kTime) && input::ParseInstant(word)) return ReadTime(word, Kind::kTime);
  }
  const bool looks_like_json = word.find_first_of("{[\"") == 0;
  if (wants_text ||
      ((kind == Kind::kValue || kind == Kind::kEnum || kind == Kind::kVariant) && !looks_like_json))
    return word;
  if (kind == Kind::kDuration || kind == Kind::kTime) return ReadTime(word, kind);
  throw Bad("\"" + Printable(word, 60) + "\" is not JSON for " + ToString(type) + " (at byte " +
            std::to_string(builder.failed_at) + ")");
}

std::string ToJson(const Value& value, const Type& type) {
  std::string out;
  Write(value, type, out);
  return out;
}

}  // namespace objwire::cli
