// Lets nlohmann::json and its variants travel, as a Value. Include it before the first use, in
// every file.
#pragma once

#include <nlohmann/json.hpp>

#include "objwire/runtime/runtime.h"

template <class Json>
  requires std::is_same_v<typename Json::value_t, nlohmann::json::value_t> &&
           std::is_same_v<typename Json::value_type, Json>
struct objwire::Conversion<Json> {
  static Value ToWire(const Json& json, int depth = 0) {
    constexpr int kDeepest = 100;
    if (depth > kDeepest) throw Error(Code::kTooLarge, "the JSON is nested more than 100 deep");
    if (json.is_boolean()) return json.template get<bool>();
    if (json.is_number_unsigned()) return json.template get<std::uint64_t>();
    if (json.is_number_integer()) return json.template get<std::int64_t>();
    if (json.is_number_float()) return json.template get<double>();
    if (json.is_string()) return json.template get<std::string>();
    if (json.is_binary()) return Bytes(json.get_binary().begin(), json.get_binary().end());
    if (json.is_array()) {
      Value::List list;
      list.reserve(json.size());
      for (const Json& item : json) list.push_back(ToWire(item, depth + 1));
      return list;
    }
    if (!json.is_object()) return {};
    Value::Map map;
    map.reserve(json.size());
    for (const auto& entry : json.items())
      map.emplace_back(entry.key(), ToWire(entry.value(), depth + 1));
    return map;
  }

  // Throws kBadArguments for what JSON cannot hold, such as an object or a duration.
  static Json FromWire(const Value& value) {
    return std::visit(
        [&value]<class T>(const T& content) -> Json {
          if constexpr (std::is_same_v<T, std::monostate>) {
            return nullptr;
          } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
            return content;
          } else if constexpr (std::is_same_v<T, Bytes>) {
            return Json::binary(content);
          } else if constexpr (std::is_same_v<T, AnyArray>) {
            return FromWire(internal::ToLists(content));
          } else if constexpr (std::is_same_v<T, Value::List>) {
            Json list = Json::array();
            for (const Value& item : content) list.push_back(FromWire(item));
            return list;
          } else if constexpr (std::is_same_v<T, Value::Map>) {
            Json object = Json::object();
            for (const auto& [key, item] : content) {
              if (!object.emplace(key.template As<std::string>(), FromWire(item)).second)
                throw Error(Code::kBadArguments, "the key " + ToString(key) + " appears twice");
            }
            return object;
          } else {
            throw Error(Code::kBadArguments, "JSON cannot hold " + ToString(value));
          }
        },
        value.variant());
  }
};
