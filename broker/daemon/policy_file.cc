#include "objwire/broker/daemon/policy_file.h"

#include "objwire/broker/daemon/toml_section.h"
#include "objwire/client/node/names.h"

namespace objwire::broker {
namespace {

using std::string;

access::Rule ReadRule(Section& section, const toml::node& place) {
  access::Rule rule;
  Strings names;
  Strings actions;
  Strings selectors = {"*"};
  Strings known_actions;
  for (int action = 0; action < wire::Rights::Action_ARRAYSIZE; ++action)
    known_actions.push_back(access::ToString(static_cast<access::Action>(action)));
  section.Get("who", rule.who, CheckedIdentity);
  section.Get("names", names,
              [](const string& name) { return nodes::CheckTopicPattern(name), name; });
  section.Get("actions", actions, OneOf(known_actions));
  section.Get("selectors", selectors);
  section.Finish();
  if (rule.who.empty() || names.empty() || actions.empty() || selectors.empty())
    throw section.Fault(place, "each [[allow]] needs who, names and actions, and no empty list");
  for (const string& word : actions) {
    const auto action =
        static_cast<access::Action>(std::ranges::find(known_actions, word) - known_actions.begin());
    for (const string& name : names) {
      for (const string& selector : action == wire::Rights::CALL ? selectors : Strings{"*"}) {
        wire::Rights::Grant& grant = rule.grants.emplace_back();
        grant.set_action(action);
        grant.set_name(name);
        grant.set_selector(selector);
      }
    }
  }
  return rule;
}

}  // namespace

string CheckedIdentity(const string& text) {
  if (text == "*" || text == "anonymous" || text.starts_with("user:") ||
      text.starts_with("token:") || text.starts_with("cert:"))
    return text;
  throw Error(Code::kMisuse,
              "\"" + Printable(text) +
                  "\" is no identity; write user:NAME, token:NAME, cert:NAME or anonymous");
}

std::vector<access::Rule> ReadPolicy(const string& path) {
  const toml::table table = ParseToml(path, "the policy file");
  Section top(path, table, "");
  std::vector<access::Rule> rules;
  top.With("allow", [&](const toml::node& list) {
    if (!list.is_array()) throw Error(Code::kMisuse, "write [[allow]], with two pairs of brackets");
    for (const toml::node& node : *list.as_array())
      top.Enter(node, "allow", [&](Section& rule) { rules.push_back(ReadRule(rule, node)); });
  });
  top.Finish();
  return rules;
}

}  // namespace objwire::broker
