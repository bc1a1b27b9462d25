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
  const auto names = [](const auto& member) {
    std::string text = Printable(member.name);
    for (const std::string& alias : member.aliases) text += " (was " + Printable(alias) + ")";
    return text;
  };
  for (const Enumerator& enumerator : type.enumerators) add(names(enumerator));
  for (const Field& field : type.fields) add(names(field) + ": " + ToString(*field.type));
  if (type.kind == Kind::kProtobuf) return ToString(type) + " is a protobuf message";
  if (type.kind == Kind::kEnum && members.empty())
    return ToString(type) + " is an enum with no names";
  return ToString(type) + " {" + members + (type.is_flags ? "}, flags" : "}");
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

}  // namespace objwire::cli
