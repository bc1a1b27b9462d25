#include "objwire/client/description.h"

#include <algorithm>
#include <list>
#include <map>
#include <numeric>
#include <ranges>
#include <set>

#include "objwire/client/input/suggest.h"
#include "objwire/proto/codec.h"
#include "objwire/proto/descriptor.h"
#include "objwire/proto/signature.h"
#include "objwire/runtime/internal/shorter_selectors.h"
#include "objwire/runtime/runtime.h"

namespace objwire {
namespace {

Error Bad(const std::string& message) { return {Code::kBadArguments, message}; }

std::string_view Keyword(std::string_view selector, std::size_t index) {
  for (; index > 0 && selector.find(':') != std::string_view::npos; --index)
    selector.remove_prefix(selector.find(':') + 1);
  return index == 0 ? selector.substr(0, selector.find(':')) : std::string_view();
}

// Gives each named type once. Different ones that share a name, as those of two namespaces can, get
// a number.
class TypeCatalogue {
 public:
  void Add(std::span<Type> types, std::vector<const Type*>& distinct) {
    // Two structs that a variant tells apart only by their namespaces must stay two.
    for (const Type& type : types) {
      for (const Field& field :
           type.kind == Kind::kVariant ? type.fields : std::span<const Field>()) {
        if (!IsNamed(*field.type) || field.name == internal::LabelOf(*field.type)) continue;
        std::string& name = types[field.type - types.data()].name = field.name;
        for (std::size_t at = 0; (at = name.find("::", at)) != std::string::npos;)
          name.replace(at, 2, "_");
      }
    }
    // Inner types come later, and their names are part of what tells outer ones apart.
    for (Type& type : types | std::views::reverse) {
      if (!IsNamed(type)) continue;
      const auto [known, added] = names_.try_emplace(Declaration(type), type.name);
      if (const int count = added ? ++counts_[type.name] : 0; count > 1)
        known->second += "_" + std::to_string(count);
      type.name = known->second;
    }
    for (const Type& type : types) {
      if (IsNamed(type) && listed_.insert(type.name).second) distinct.push_back(&type);
    }
  }

 private:
  static bool IsNamed(const Type& type) {
    return type.kind == Kind::kStruct || type.kind == Kind::kEnum || type.kind == Kind::kProtobuf;
  }
  static std::string Declaration(const Type& type) {
    std::string text = type.name;
    for (const Field& field : type.fields) text += '\0' + field.name + '\0' + ToString(*field.type);
    for (const Enumerator& one : type.enumerators)
      text += '\0' + one.name + '=' + std::to_string(one.number);
    return text;
  }

  std::map<std::string, std::string> names_;
  std::map<std::string, int> counts_;
  std::set<std::string> listed_;
};

void DropShorterForms(std::vector<Description::Method>& methods) {
  std::set<std::pair<std::string, std::size_t>> shorter;
  for (const Description::Method& method : methods) {
    const std::size_t whole = method.signature.arguments.size();
    for (std::size_t count = whole - method.signature.defaults.size(); count < whole; ++count)
      shorter.emplace(method.SelectorFor(count), count);
  }
  std::erase_if(methods, [&shorter](const Description::Method& method) {
    return shorter.contains({method.selector, method.signature.arguments.size()});
  });
}

}  // namespace

Description Describe(const Ref& object) {
  const auto wired = object.Send<wire::Description, "objwire.describe">();
  const auto signatures = std::make_shared<std::list<proto::ForeignSignature>>();
  Description description{.classes = {wired.classes().begin(), wired.classes().end()},
                          .doc = wired.doc(),
                          .protocols = {wired.protocols().begin(), wired.protocols().end()},
                          .storage = signatures};
  TypeCatalogue catalogue;
  const auto read = [&](const wire::Signature& signature) {
    catalogue.Add(signatures->emplace_back(signature).types(), description.types);
    return signatures->back().get();
  };
  for (const auto& method : wired.methods()) {
    description.methods.push_back({method.selector(),
                                   read(method.signature()),
                                   {method.argument_names().begin(), method.argument_names().end()},
                                   method.idempotent(),
                                   method.doc()});
    Signature& signature = description.methods.back().signature;
    const Value defaults = proto::DecodeAlone(method.defaults());
    const auto* values = defaults.If<Value::List>();
    if (values != nullptr && values->size() <= signature.arguments.size() &&
        internal::NameTakes(method.selector(), signature.arguments.size()))
      signature.defaults = *values;
  }
  DropShorterForms(description.methods);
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
    if (const Value* value = signature.DefaultOf(i)) {
      const auto* duration = value->If<AnyDuration>();
      text += " = " + (duration != nullptr ? ToString(*duration) : ToString(*value));
    }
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

std::string Description::Method::SelectorFor(std::size_t count) const {
  return count < signature.arguments.size() ? internal::ShorterSelector(selector, count) : selector;
}

Description::Arrangement Description::Method::Arrange(std::size_t positional,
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
  if (const std::size_t most = signature.arguments.size(); !signature.Takes(places.size())) {
    const std::string least =
        signature.defaults.empty() ? "" : std::to_string(most - signature.defaults.size()) + " to ";
    throw Bad(Synopsis() + " takes " + least + std::to_string(most) +
              (most == 1 && least.empty() ? " argument" : " arguments") + ", not " +
              std::to_string(places.size()));
  }
  // The defaults at the end are left to the method, which knows its present ones.
  std::vector<Value> arguments(places.empty() ? 0 : std::ranges::max(places) + 1);
  for (std::size_t i = positional; i < arguments.size(); ++i) {
    if (std::ranges::contains(places, i)) continue;
    if (signature.DefaultOf(i) == nullptr)
      throw Bad(Synopsis() + " is not given its argument " + std::to_string(i + 1));
    arguments[i] = *signature.DefaultOf(i);
  }
  return {SelectorFor(arguments.size()), std::move(arguments), std::move(places)};
}

const Description::Method* Description::Answering(std::string_view selector,
                                                  std::size_t arguments) const {
  const Method* other_count = nullptr;
  for (const Method& method : methods) {
    if (!method.selector.starts_with(selector)) continue;
    if (method.signature.Takes(arguments) && method.SelectorFor(arguments) == selector)
      return &method;
    if (method.selector == selector) other_count = &method;
  }
  return other_count;
}

const Description::Method* Description::FindMethod(std::string_view word,
                                                   std::size_t arguments) const {
  const auto misfit = [arguments](const Method* one) { return !one->signature.Takes(arguments); };
  if (const Method* exact = Answering(word, arguments); exact != nullptr && !misfit(exact))
    return exact;
  std::vector<const Method*> found;
  for (const Method& method : methods) {
    if (method.selector == word || Keyword(method.selector, 0) == word) found.push_back(&method);
  }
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
