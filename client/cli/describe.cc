#include "objwire/client/cli/describe.h"

#include <ostream>

#include "objwire/client/cli/table.h"

namespace objwire::cli {
namespace {

constexpr std::size_t kLongestText = 2000;

// Such as "Reading {channel: int32}".
std::string Declaration(const Type& type) {
  std::string members;
  const auto add = [&members](const std::string& member) {
    members.append(members.empty() ? "" : ", ").append(member);
  };
  for (const Enumerator& enumerator : type.enumerators) add(Printable(enumerator.name));
  for (const Field& field : type.fields) add(Printable(field.name) + ": " + ToString(*field.type));
  return ToString(type) + " {" + members + "}";
}

template <class Items, class Line>
void PrintSection(const char* title, const Items& items, std::ostream& out, Line line) {
  if (!items.empty()) out << '\n' << Styled("1", title) << ":\n";
  for (const auto& item : items) {
    const auto [text, doc] = line(item);
    const std::size_t name_end = text.find(' ');
    out << "  " << Styled("36", text.substr(0, name_end)) << text.substr(name_end) << '\n';
    if (!doc.empty()) out << "      " << Printable(doc, kLongestText) << '\n';
  }
}

template <class Items, class Convert>
Value ListOf(const Items& items, Convert convert) {
  Value::List list;
  for (const auto& item : items) list.emplace_back(convert(item));
  return list;
}

}  // namespace

void PrintDescription(const std::string& name, const Description& description, std::ostream& out) {
  out << Styled("1", Printable(name, kLongestText));
  for (const std::string& cls : description.classes) out << " : " << Printable(cls);
  for (const std::string& protocol : description.protocols)
    out << " <" << Printable(protocol) << ">";
  out << '\n';
  if (!description.doc.empty()) out << Printable(description.doc, kLongestText) << '\n';
  const auto key_line = [](const Description::Key& key) {
    return std::pair(
        Printable(key.name) + ": " + ToString(*key.type) + (key.readonly ? ", read-only" : ""),
        key.doc);
  };
  PrintSection("Selectors", description.methods, out, [](const Description::Method& method) {
    return std::pair(method.Synopsis() + (method.idempotent ? ", idempotent" : ""), method.doc);
  });
  PrintSection("Properties", description.properties, out, key_line);
  PrintSection("Events", description.events, out, key_line);
  PrintSection("Types", description.types, out,
               [](const Type* type) { return std::pair(Declaration(*type), std::string()); });
}

Value ToValue(const Description& description) {
  using Map = Value::Map;
  const auto method = [](const Description::Method& one) {
    Value::List arguments;
    for (const Type* type : one.signature.arguments) {
      const std::size_t index = arguments.size();
      arguments.emplace_back(
          Map{{"name", index < one.argument_names.size() ? one.argument_names[index] : Value()},
              {"type", ToString(*type)}});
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
      return Map{{"name", one.name}, {"type", ToString(*one.type)}};
    };
    const auto enumerator = [](const Enumerator& one) {
      return Map{{"name", one.name}, {"number", one.number}};
    };
    return Map{{"name", type->name},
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

}  // namespace objwire::cli
