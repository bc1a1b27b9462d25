#include "objwire/client/access/rights.h"

#include <fnmatch.h>

#include <algorithm>

#include "objwire/client/access/pattern.h"
#include "objwire/runtime/error.h"
#include "objwire/runtime/text.h"

namespace objwire::access {

using Grant = wire::Rights::Grant;

namespace {

// Where `older` is itself a pattern, this can tell only if stars are all that either has.
bool CoversSelector(const std::string& pattern, const std::string& older) {
  return pattern == older || pattern == "*" ||
         ((pattern + older).find_first_of("?[\\") == std::string::npos &&
          fnmatch(pattern.c_str(), older.c_str(), 0) == 0);
}

const RightsPtr& Immortal(const char* identity, bool restricted) {
  wire::Rights description;
  description.set_identity(identity);
  description.set_restricted(restricted);
  return *new RightsPtr(std::make_shared<const Rights>(std::move(description)));
}

}  // namespace

std::string ToString(Action action) {
  std::string word = wire::Rights::Action_Name(action);
  for (char& letter : word) letter = static_cast<char>(letter - 'A' + 'a');
  return word;
}

const RightsPtr& Rights::None() {
  static const RightsPtr& rights = Immortal("a stranger", true);
  return rights;
}

const RightsPtr& Rights::OfBroker() {
  static const RightsPtr& rights = Immortal("broker", false);
  return rights;
}

bool Rights::Allows(Action action, std::string_view name, const std::string& selector) const {
  return !restricted() || std::ranges::any_of(description_.grants(), [&](const Grant& grant) {
    return grant.action() == action && PatternMatches(grant.name(), name) &&
           (action != wire::Rights::CALL || grant.selector() == "*" ||
            fnmatch(grant.selector().c_str(), selector.c_str(), 0) == 0);
  });
}

void Rights::Require(Action action, std::string_view name, const std::string& selector) const {
  if (Allows(action, name, selector)) return;
  throw Error(Code::kDenied,
              "the policy does not grant " + Printable(identity()) + " the action \"" +
                  ToString(action) + "\" on the name \"" + Printable(name) + "\"" +
                  (action == wire::Rights::CALL ? " for the selector " + Printable(selector) : ""));
}

bool Rights::AllowsAny(Action action) const {
  return !restricted() || std::ranges::contains(description_.grants(), action, &Grant::action);
}

wire::Rights Rights::ShownTo(const Rights& reader) const {
  wire::Rights shown = description_;
  if (!reader.restricted()) return shown;
  shown.clear_grants();
  for (const Grant& grant : description_.grants()) {
    const auto publishes_there = [&grant](const Grant& own) {
      return own.action() == wire::Rights::PUBLISH && PatternsOverlap(own.name(), grant.name());
    };
    if (std::ranges::any_of(reader.description_.grants(), publishes_there))
      *shown.add_grants() = grant;
  }
  return shown;
}

bool Rights::Covers(const Rights& earlier) const {
  if (identity() != earlier.identity()) return false;
  if (!restricted() || !earlier.restricted()) return !restricted();
  return std::ranges::all_of(earlier.description_.grants(), [this](const Grant& old) {
    return std::ranges::any_of(description_.grants(), [&old](const Grant& grant) {
      return grant.action() == old.action() && PatternMatches(grant.name(), old.name()) &&
             CoversSelector(grant.selector(), old.selector());
    });
  });
}

}  // namespace objwire::access
