#include "objwire/client/description.h"

#include <algorithm>
#include <list>
#include <numeric>
#include <set>

#include "objwire/client/input/suggest.h"
#include "objwire/proto/descriptor.h"
#include "objwire/proto/signature.h"
#include "objwire/runtime/runtime.h"

namespace objwire {
namespace {

Error Bad(const std::string& message) { return {Code::kBadArguments, message}; }

std::string_view Keyword(std::string_view selector, std::size_t index) {
  for (; index > 0 && selector.find(':') != std::string_view::npos; --index)
    selector.remove_prefix(selector.find(':') + 1);
  return index == 0 ? selector.substr(0, selector.find(':')) : std::string_view();
}

}  // namespace

Description Describe(const Ref& object) {
  const auto wired = object.Send<wire::Description, "objwire.describe">();
  const auto signatures = std::make_shared<std::list<proto::ForeignSignature>>();
  Description description{.classes = {wired.classes().begin(), wired.classes().end()},
                          .doc = wired.doc(),
                          .protocols = {wired.protocols().begin(), wired.protocols().end()},
                          .storage = signatures};
  std::set<std::string> declared;
  const auto read = [&](const wire::Signature& signature) {
    for (const Type& type : signatures->emplace_back(signature).types()) {
      if ((type.kind == Kind::kStruct || !type.enumerators.empty()) &&
          declared.insert(type.name).second)
        description.types.push_back(&type);
    }
    return signatures->back().get();
  };
  for (const auto& method : wired.methods()) {
    description.methods.push_back({method.selector(),
                                   read(method.signature()),
                                   {method.argument_names().begin(), method.argument_names().end()},
                                   method.idempotent(),
                                   method.doc()});
  }
  for (const auto& key : wired.properties())
    description.properties.push_back(
        {key.name(), read(key.type()).result, key.readonly(), key.doc()});
  for (const auto& key : wired.events())
    description.events.push_back({key.name(), read(key.type()).result, false, key.doc()});
  return description;
}

std::string Description::Method::Synopsis() const {
  std::string text = Printable(selector, 255) + " (";
  for (std::size_t i = 0; i < signature.arguments.size(); ++i) {
    if (i != 0) text += ", ";
    if (i < argument_names.size()) text += Printable(argument_names[i]) + ": ";
    text += ToString(*signature.arguments[i]);
  }
  return text + ") -> " + ToString(*signature.result);
}

std::optional<std::size_t> Description::Method::IndexOf(std::string_view name) const {
  const std::size_t count = signature.arguments.size();
  for (std::size_t i = 0; i < std::min(count, argument_names.size()); ++i) {
    if (argument_names[i] == name) return i;
  }
  for (std::size_t i = 1; i < count && !name.empty(); ++i) {
    if (Keyword(selector, i) == name) return i;
  }
  return std::nullopt;
}

std::vector<std::size_t> Description::Method::Arrange(std::size_t positional,
                                                      const std::vector<std::string>& names) const {
  std::vector<std::size_t> places(positional);
  std::iota(places.begin(), places.end(), 0);
  for (const std::string& name : names) {
    const std::optional<std::size_t> index = IndexOf(name);
    if (!index)
      throw Bad(Synopsis() + " has no argument " + Printable(name) +
                input::Suggest(name, argument_names));
    if (std::ranges::find(places, *index) != places.end())
      throw Bad(Synopsis() + " is given " + Printable(name) + " twice");
    places.push_back(*index);
  }
  if (const std::size_t wanted = signature.arguments.size(); places.size() != wanted) {
    throw Bad(Synopsis() + " takes " + std::to_string(wanted) +
              (wanted == 1 ? " argument" : " arguments") + ", not " +
              std::to_string(places.size()));
  }
  return places;
}

const Description::Method* Description::FindMethod(std::string_view word,
                                                   std::size_t arguments) const {
  std::vector<const Method*> found;
  for (const Method& method : methods) {
    if (method.selector == word && method.signature.arguments.size() == arguments) return &method;
    if (method.selector == word || Keyword(method.selector, 0) == word) found.push_back(&method);
  }
  const auto misfit = [arguments](const Method* one) {
    return one->signature.arguments.size() != arguments;
  };
  if (!std::ranges::all_of(found, misfit)) std::erase_if(found, misfit);
  if (found.size() <= 1) return found.empty() ? nullptr : found[0];
  std::string choices;
  for (const Method* method : found)
    choices += (choices.empty() ? "" : " or ") + Printable(method->selector);
  throw Error(Code::kNoSuchSelector,
              Printable(word) + " could be " + choices + "; give the whole selector");
}

const Description::Key* Description::FindProperty(std::string_view name) const {
  const auto found = std::ranges::find(properties, name, &Key::name);
  return found != properties.end() ? &*found : nullptr;
}

std::string Description::Suggest(std::string_view word) const {
  std::vector<std::string> words;
  for (const Method& method : methods) {
    const bool whole = word.find(':') != std::string_view::npos;
    words.emplace_back(whole ? method.selector : Keyword(method.selector, 0));
  }
  for (const auto* keys : {&properties, &events}) {
    for (const Key& key : *keys) words.push_back(key.name);
  }
  return input::Suggest(word, words);
}

std::string Description::ToProto() const {
  std::vector<proto::NamedSignature> named;
  named.reserve(methods.size());
  for (const Method& method : methods)
    named.push_back({method.selector, &method.signature, method.argument_names});
  return proto::SchemaOf(named);
}

}  // namespace objwire
