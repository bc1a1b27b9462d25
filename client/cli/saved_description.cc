#include "objwire/client/cli/saved_description.h"

#include "objwire/client/cli/json.h"
#include "objwire/client/cli/type_reader.h"
#include "objwire/runtime/runtime.h"

namespace objwire::cli {
namespace {

template <class Items, class Convert>
Value ListOf(const Items& items, Convert convert) {
  Value::List list;
  for (const auto& item : items) list.emplace_back(convert(item));
  return list;
}

Value::Map WithAliases(Value::Map member, const std::vector<std::string>& aliases) {
  if (!aliases.empty()) member.emplace_back("aliases", Value::From(aliases));
  return member;
}

// One JSON object of the file.
class Entry {
 public:
  explicit Entry(const Value& value) : value_(value) {}

  bool Has(std::string_view key) const { return value_.Find(key) != nullptr; }
  template <class T>
  T Required(std::string_view key) const {
    if (!Has(key)) throw Error(Code::kBadArguments, "\"" + std::string(key) + "\" is missing");
    return Optional<T>(key);
  }
  template <class T>
  T Optional(std::string_view key) const {
    const Result<T> read = Try([&] { return Has(key) ? value_.Find(key)->As<T>() : T(); });
    if (!read.ok()) throw Error(read.error()).Within(key);
    return read.value();
  }
  template <class Use>
  void ForEach(std::string_view key, Use use) const {
    std::size_t number = 0;
    for (const Value& item : Optional<Value::List>(key)) {
      ++number;
      if (const Result<void> read = Try([&] { use(Entry(item)); }); !read.ok())
        throw Error(read.error())
            .Within("entry " + std::to_string(number) + " of " + std::string(key));
    }
  }

 private:
  const Value& value_;
};

using Words = std::vector<std::string>;

// All are named before any is filled, as they refer to each other.
void ReadTypes(const Entry& saved, TypeReader& reader, std::vector<const Type*>& listed) {
  std::vector<Type*> types;
  saved.ForEach("types", [&](const Entry& entry) {
    Type& type = *types.emplace_back(&reader.Declare(entry.Required<std::string>("name")));
    entry.ForEach("enumerators", [&type](const Entry& one) {
      type.enumerators.push_back({one.Required<std::string>("name"),
                                  one.Required<std::int64_t>("number"),
                                  one.Optional<Words>("aliases")});
    });
    const auto kind = entry.Optional<std::string>("kind");
    type.kind = kind == "protobuf"                            ? Kind::kProtobuf
                : kind == "enum" || !type.enumerators.empty() ? Kind::kEnum
                                                              : Kind::kStruct;
    type.is_flags = kind == "flags";
    // The file does not give the width, and the narrowest is never blamed for a loss.
    type.bits = type.kind == Kind::kEnum ? 8 : 0;
  });
  std::size_t index = 0;
  saved.ForEach("types", [&](const Entry& entry) {
    Type& type = *types[index++];
    if (type.kind != Kind::kStruct) return;
    entry.ForEach("fields", [&](const Entry& one) {
      type.fields.push_back({one.Required<std::string>("name"),
                             &reader.Read(one.Required<std::string>("type")), 0,
                             one.Optional<Words>("aliases")});
    });
  });
  listed.assign(types.begin(), types.end());
}

Description::Method ReadMethod(const Entry& entry, TypeReader& reader) {
  Description::Method method{.selector = entry.Required<std::string>("selector"),
                             .signature = {&reader.Read(entry.Required<std::string>("result"))},
                             .idempotent = entry.Optional<bool>("idempotent"),
                             .doc = entry.Optional<std::string>("doc")};
  Signature& signature = method.signature;
  entry.ForEach("arguments", [&](const Entry& one) {
    const auto name = one.Optional<std::optional<std::string>>("name");
    if (name && method.argument_names.size() == signature.arguments.size())
      method.argument_names.push_back(*name);
    signature.arguments.push_back(&reader.Read(one.Required<std::string>("type")));
    if (!one.Has("default")) return signature.defaults.clear();
    signature.defaults.push_back(
        FitArgument(one.Optional<Value>("default"), *signature.arguments.back()));
  });
  if (!internal::NameTakes(method.selector, signature.arguments.size()))
    throw Error(Code::kBadArguments,
                Printable(method.selector) + " needs one argument for each colon");
  return method;
}

}  // namespace

Value ToValue(const Description& description) {
  using Map = Value::Map;
  const auto method = [](const Description::Method& one) {
    Value::List arguments;
    for (const Type* type : one.signature.arguments) {
      const std::size_t index = arguments.size();
      Map argument{
          {"name", index < one.argument_names.size() ? one.argument_names[index] : Value()},
          {"type", ToString(*type)}};
      if (const Value* value = one.signature.DefaultOf(index))
        argument.emplace_back("default", *value);
      arguments.emplace_back(std::move(argument));
    }
    return Map{{"selector", one.selector},
               {"arguments", arguments},
               {"result", ToString(*one.signature.result)},
               {"idempotent", one.idempotent},
               {"doc", one.doc}};
  };
  const auto key = [](const Description::Key& one) {
    return Map{{"name", one.name},
               {"type", ToString(*one.type)},
               {"readonly", one.readonly},
               {"doc", one.doc}};
  };
  const auto declared = [](const Type* type) {
    const auto field = [](const Field& one) {
      return WithAliases({{"name", one.name}, {"type", ToString(*one.type)}}, one.aliases);
    };
    const auto enumerator = [](const Enumerator& one) {
      return WithAliases({{"name", one.name}, {"number", one.number}}, one.aliases);
    };
    return Map{{"name", type->name},
               {"kind", type->kind == Kind::kStruct     ? "struct"
                        : type->kind == Kind::kProtobuf ? "protobuf"
                        : type->is_flags                ? "flags"
                                                        : "enum"},
               {"fields", ListOf(type->fields, field)},
               {"enumerators", ListOf(type->enumerators, enumerator)}};
  };
  return Map{{"classes", ListOf(description.classes, std::identity())},
             {"doc", description.doc},
             {"protocols", ListOf(description.protocols, std::identity())},
             {"methods", ListOf(description.methods, method)},
             {"properties", ListOf(description.properties, key)},
             {"events", ListOf(description.events, key)},
             {"types", ListOf(description.types, declared)}};
}

Description FromValue(const Value& saved, const Description* other) {
  const Entry top(saved);
  if (!top.Has("methods"))
    throw Error(Code::kBadArguments,
                "it has no \"methods\"; save one with `objwire --json describe NAME`");
  const auto reader = std::make_shared<TypeReader>(other != nullptr ? *other : Description());
  Description description{.classes = top.Optional<Words>("classes"),
                          .doc = top.Optional<std::string>("doc"),
                          .protocols = top.Optional<Words>("protocols"),
                          .storage = reader};
  ReadTypes(top, *reader, description.types);
  top.ForEach("methods", [&](const Entry& entry) {
    description.methods.push_back(ReadMethod(entry, *reader));
  });
  for (const auto& [name, keys] : {std::pair("properties", &description.properties),
                                   std::pair("events", &description.events)}) {
    top.ForEach(name, [&](const Entry& entry) {
      keys->push_back({entry.Required<std::string>("name"),
                       &reader->Read(entry.Required<std::string>("type")),
                       entry.Optional<bool>("readonly"), entry.Optional<std::string>("doc")});
    });
  }
  return description;
}

}  // namespace objwire::cli
