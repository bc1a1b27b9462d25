#include "objwire/client/cli/request.h"

#include <algorithm>

#include "objwire/client/cli/json.h"
#include "objwire/client/input/suggest.h"
#include "objwire/proto/codec.h"

namespace objwire::cli {
namespace {

using Method = Description::Method;

// A selector that is exported but forwarded has no signature to read arguments against.
Method MethodFor(const Target& target, const std::string& word, std::size_t arguments) {
  if (const Method* method = target.description.FindMethod(word, arguments)) return *method;
  if (!IsUtf8(word) || word.size() > 255 || !target.object.RespondsTo(word))
    target.ThrowMissing("selector", word);
  return {word, {&TypeOf<Value>(), std::vector(arguments, &TypeOf<Value>())}};
}

// `read(n, type)` gives the nth of the positional arguments and then the named ones.
template <class Read>
Request Fill(const Method& method, std::size_t positional, const std::vector<std::string>& names,
             Read read) {
  auto [selector, arguments, places] = method.Arrange(positional, names);
  Request request{selector, std::move(arguments), method.signature.result};
  for (std::size_t n = 0; n < places.size(); ++n) {
    const Type* type = method.signature.arguments[places[n]];
    try {
      request.arguments[places[n]] = read(n, *type);
      // Checked here as well as by the callee, since a one-way call brings back no error.
      proto::Payload unused;
      proto::EncodeDynamic({&type, 1}, {&request.arguments[places[n]], 1}, unused);
    } catch (Error& error) {
      throw std::move(error).Within("argument " + std::to_string(places[n] + 1) + " of " +
                                    Printable(method.selector));
    }
  }
  return request;
}

}  // namespace

std::string Target::SelectorFor(const std::string& word) const {
  const bool whole =
      std::ranges::find(description.methods, word, &Method::selector) != description.methods.end();
  return whole ? word : MethodFor(*this, word, 0).selector;
}

const Description::Key& Target::Property(const std::string& word) const {
  if (const Description::Key* key = description.FindProperty(word)) return *key;
  ThrowMissing("property", word);
}

void Target::ThrowMissing(const char* what, const std::string& word) const {
  const std::string suggestion = description.Suggest(word);
  throw Error(
      Code::kNoSuchSelector,
      name + " exports no " + what + " " + Printable(word) +
          (suggestion.empty() ? "; `describe " + name + "` lists what it does" : suggestion));
}

std::vector<std::string> MembersFor(const std::string& command, const Description& description) {
  std::vector<std::string> members;
  if (command == "call" || command == "trace" || command == "inject") {
    for (const Description::Method& method : description.methods)
      members.push_back(method.selector);
  }
  for (const Description::Key& key : description.properties) {
    if (command == "get" || command == "watch" || (command == "set" && !key.readonly))
      members.push_back(key.name);
  }
  for (const Description::Key& key : description.events) {
    if (command == "watch") members.push_back(key.name);
  }
  // They go to a terminal, and come from a peer.
  std::erase_if(members,
                [](const std::string& member) { return Printable(member, 255) != member; });
  return members;
}

Ref Find(Node& node, const std::string& name) {
  const Result<Ref> found = Try([&] { return node.Lookup(name); });
  if (found.ok() || found.error().code() != Code::kNoSuchName) return found.value();
  const std::string suggestion = input::Suggest(name, node.Names());
  if (suggestion.empty()) throw Error(found.error());
  throw Error(Code::kNoSuchName, "nothing is published as \"" + name + "\"" + suggestion);
}

Request ReadRequest(const Target& target, const std::string& selector,
                    const std::vector<std::string>& words, const WordReader& read) {
  const Method method = MethodFor(target, selector, words.size());
  std::vector<std::string_view> positional;
  std::vector<std::string_view> named;
  std::vector<std::string> names;
  for (const std::string_view word : words) {
    const std::size_t equals = word.find('=');
    if (equals == std::string_view::npos || !method.IndexOf(word.substr(0, equals))) {
      positional.push_back(word);
      continue;
    }
    names.emplace_back(word.substr(0, equals));
    named.push_back(word.substr(equals + 1));
  }
  return Fill(method, positional.size(), names, [&](std::size_t n, const Type& type) {
    return read(n < positional.size() ? positional[n] : named[n - positional.size()], type);
  });
}

Request ReadRequest(const Target& target, const std::string& selector, const Value& arguments) {
  Value::List values;
  std::vector<std::string> names;
  if (const auto* list = arguments.If<Value::List>()) {
    values = *list;
  } else if (const auto* map = arguments.If<Value::Map>()) {
    for (const auto& [name, value] : *map) {
      names.push_back(name.As<std::string>());
      values.push_back(value);
    }
  } else {
    throw Error(Code::kBadArguments,
                "the arguments must be a JSON list, or an object with their names");
  }
  return Fill(
      MethodFor(target, selector, values.size()), values.size() - names.size(), names,
      [&](std::size_t n, const Type& type) { return FitArgument(std::move(values[n]), type); });
}

}  // namespace objwire::cli
