#include "objwire/client/cli/commands.h"

#include <algorithm>
#include <map>
#include <ostream>
#include <set>

#include "objwire/client/cli/json.h"
#include "objwire/client/cli/table.h"
#include "objwire/proto/codec.h"
#include "objwire/proto/schema.h"

namespace objwire::cli {
namespace {

using wire::Description;

constexpr std::size_t kLongestText = 2000;

Description DescriptionOf(const Ref& object) {
  return object.Send<Description, "objwire.describe">();
}

// Such as "add:to: (a: int64, b: int64) -> int64".
std::string Synopsis(const Description::Method& method) {
  const proto::ForeignSignature signature(method.signature());
  std::string text = Printable(method.selector(), kLongestText) + " (";
  int index = 0;
  for (const Type* argument : signature.get().arguments) {
    if (index != 0) text += ", ";
    if (index < method.argument_names_size())
      text += Printable(method.argument_names(index)) + ": ";
    text += ToString(*argument);
    ++index;
  }
  return text + ") -> " + ToString(*signature.get().result);
}

void PrintEntry(const std::string& line, const std::string& doc, std::ostream& out) {
  out << "  " << line << '\n';
  if (!doc.empty()) out << "      " << Printable(doc, kLongestText) << '\n';
}

// Adds a line for each struct and enum in the signature, such as "Reading {channel: int32}".
void CollectTypes(const wire::Signature& description, std::set<std::string>& lines) {
  const proto::ForeignSignature signature(description);
  for (const Type& type : signature.types()) {
    std::string members;
    const auto add = [&members](const std::string& member) {
      members.append(members.empty() ? "" : ", ").append(member);
    };
    for (const Enumerator& enumerator : type.enumerators) add(Printable(enumerator.name));
    for (const Field& field : type.fields) {
      if (type.kind == Kind::kStruct) add(Printable(field.name) + ": " + ToString(*field.type));
    }
    if (!members.empty()) lines.insert(ToString(type) + " {" + members + "}");
  }
}

void PrintKeys(const char* title, const google::protobuf::RepeatedPtrField<Description::Key>& keys,
               std::ostream& out) {
  if (!keys.empty()) out << '\n' << title << ":\n";
  for (const Description::Key& key : keys) {
    const std::string type = ToString(*proto::ForeignSignature(key.type()).get().result);
    PrintEntry(Printable(key.name()) + ": " + type + (key.readonly() ? ", read-only" : ""),
               key.doc(), out);
  }
}

}  // namespace

void List(Node& node, std::ostream& out) {
  for (const std::string& name : node.Names()) out << Printable(name, kLongestText) << '\n';
}

void Peers(Node& node, std::ostream& out) { PrintTable(node.broker().Send<Value, "peers">(), out); }

void Cluster(Node& node, std::ostream& out) {
  const auto status = node.broker().Send<Value, "cluster">().As<std::map<std::string, Value>>();
  out << "etcd: " << Printable(status.at("etcd").As<std::string>(), kLongestText) << '\n';
  PrintTable(status.at("members"), out);
}

void Describe(Node& node, const std::string& name, std::ostream& out) {
  const Description description = DescriptionOf(node.Lookup(name));
  out << name;
  for (const std::string& cls : description.classes()) out << " : " << Printable(cls);
  for (const std::string& protocol : description.protocols())
    out << " <" << Printable(protocol) << ">";
  out << '\n';
  if (!description.doc().empty()) out << Printable(description.doc(), kLongestText) << '\n';
  if (!description.methods().empty()) out << "\nSelectors:\n";
  for (const Description::Method& method : description.methods()) {
    PrintEntry(Synopsis(method) + (method.idempotent() ? ", idempotent" : ""), method.doc(), out);
  }
  PrintKeys("Properties", description.properties(), out);
  PrintKeys("Events", description.events(), out);

  std::set<std::string> types;
  for (const Description::Method& method : description.methods())
    CollectTypes(method.signature(), types);
  for (const Description::Key& event : description.events()) CollectTypes(event.type(), types);
  if (!types.empty()) out << "\nTypes:\n";
  for (const std::string& type : types) PrintEntry(type, "", out);
}

void Call(Node& node, const std::string& name, const std::string& selector,
          const std::vector<std::string>& words, bool oneway, std::ostream& out) {
  const Ref object = node.Lookup(name);
  const Description description = DescriptionOf(object);
  const auto method =
      std::ranges::find(description.methods(), selector, &Description::Method::selector);
  std::optional<proto::ForeignSignature> described;
  // A selector that is exported but forwarded has no signature to read arguments against.
  Signature signature{&TypeOf<Value>(), std::vector(words.size(), &TypeOf<Value>())};
  if (method != description.methods().end()) {
    signature = described.emplace(method->signature()).get();
    if (signature.arguments.size() != words.size()) {
      throw Error(Code::kBadArguments, Synopsis(*method) + " takes " +
                                           std::to_string(signature.arguments.size()) +
                                           " arguments, not " + std::to_string(words.size()));
    }
  } else if (!IsUtf8(selector) || !object.RespondsTo(selector)) {
    throw Error(Code::kNoSuchSelector, name + " exports no selector " + Printable(selector) +
                                           "; `objwire describe " + name + "` lists what it does");
  }

  std::vector<Value> arguments;
  for (std::size_t i = 0; i < words.size(); ++i) {
    try {
      arguments.push_back(ReadArgument(words[i], *signature.arguments[i]));
      // Checked here as well as by the callee, since a one-way call brings back no error.
      proto::Payload unused;
      proto::EncodeDynamic({&signature.arguments[i], 1}, {&arguments.back(), 1}, unused);
    } catch (Error& error) {
      throw std::move(error).Within("argument " + std::to_string(i + 1) + " of " +
                                    Printable(selector));
    }
  }
  if (oneway) return object.PerformOneway(selector, arguments);
  out << ToJson(object.Perform(selector, arguments), *signature.result) << '\n';
}

}  // namespace objwire::cli
