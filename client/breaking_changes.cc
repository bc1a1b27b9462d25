#include <algorithm>

#include "objwire/client/description.h"
#include "objwire/runtime/internal/matching.h"

namespace objwire {
namespace {

using Reasons = std::vector<std::string>;

void AddAll(const std::string& subject, const Reasons& found, Reasons& reasons) {
  for (const std::string& reason : found) reasons.emplace_back(subject).append(": ").append(reason);
}

// Python and the command line give arguments by name, and a name that has moved has changed what
// its old place means.
Reasons RenamedArguments(const Description::Method& before, const Description::Method& after) {
  Reasons found;
  for (std::size_t i = 0; i < before.argument_names.size(); ++i) {
    const std::optional<std::size_t> index = after.IndexOf(before.argument_names[i]);
    if (index == i) continue;
    found.push_back("argument " + std::to_string(i + 1) + ", " +
                    Printable(before.argument_names[i]) +
                    (index ? ", has become argument " + std::to_string(*index + 1)
                           : ", no longer has that name"));
  }
  return found;
}

void CompareMethod(const Description::Method& before, const Description& description,
                   Reasons& reasons) {
  const std::size_t whole = before.signature.arguments.size();
  const Description::Method* const of_whole = description.Answering(before.selector, whole);
  for (std::size_t count = whole - before.signature.defaults.size(); count <= whole; ++count) {
    const std::string selector = before.SelectorFor(count);
    const std::string subject = Printable(selector, 255);
    const Description::Method* after = description.Answering(selector, count);
    if (after == nullptr) {
      reasons.push_back(subject + ": no such selector is exported");
      continue;
    }
    if (count < whole && after == of_whole && after->signature.Takes(count)) continue;
    Signature sent{before.signature.result, before.signature.arguments};
    sent.arguments.resize(count);
    Reasons risks;
    AddAll(subject, internal::RefusalsOfSend(sent, after->signature, &risks), reasons);
    AddAll(subject, risks, reasons);
    if (sent.result->kind == Kind::kValue && after->signature.result->kind == Kind::kVoid)
      reasons.push_back(subject + ": it returns nothing");
    if (count == whole) AddAll(subject, RenamedArguments(before, *after), reasons);
  }
}

void CompareKeys(const char* what, const std::vector<Description::Key>& before,
                 const std::vector<Description::Key>& after, Reasons& reasons) {
  for (const Description::Key& key : before) {
    const std::string subject = std::string("the ") + what + " " + Printable(key.name, 255);
    const auto now = std::ranges::find(after, key.name, &Description::Key::name);
    if (now == after.end()) {
      reasons.push_back(subject + ": it is not exported");
      continue;
    }
    if (now->readonly && !key.readonly) reasons.push_back(subject + ": it has become read-only");
    Reasons found;
    const internal::Match match(*now->type, *key.type, &found);
    AddAll(subject, match.refusal().empty() ? found : Reasons{match.refusal()}, reasons);
  }
}

}  // namespace

std::vector<std::string> BreakingChanges(const Description& before, const Description& after) {
  Reasons reasons;
  // A property's setter is among the methods.
  for (const Description::Method& method : before.methods) CompareMethod(method, after, reasons);
  CompareKeys("property", before.properties, after.properties, reasons);
  CompareKeys("event", before.events, after.events, reasons);
  return reasons;
}

}  // namespace objwire
