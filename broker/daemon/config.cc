#include "objwire/broker/daemon/config.h"

#include <toml++/toml.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "objwire/client/cli/program.h"
#include "objwire/client/node/names.h"

namespace objwire::broker {
namespace {

using std::string;
using Strings = std::vector<string>;

constexpr std::size_t kLongestFile = std::size_t{4} << 20;

// A table whose every key must be asked for, before Finish.
class Section {
 public:
  Section(const string& file, const toml::table& table, string prefix)
      : file_(file), table_(table), prefix_(std::move(prefix)) {}

  // `read(node)` runs if the key is there; what it throws gains the place.
  template <class Read>
  void With(const string& key, Read read) {
    known_.insert(key);
    const toml::node* node = table_.get(key);
    if (node == nullptr) return;
    try {
      read(*node);
    } catch (Error& error) {
      if (error.message().starts_with(Printable(file_) + ":")) throw;
      throw Fault(*node, Printable(prefix_ + key) + ": " + error.message());
    }
  }

  template <class Read>
  void Table(const string& key, Read read) {
    With(key, [&](const toml::node& node) { Enter(node, key, read); });
  }
  template <class Read>
  void Enter(const toml::node& node, const string& key, Read read) const {
    if (!node.is_table()) throw Error(Code::kMisuse, "it must be a table");
    Section inner(file_, *node.as_table(), prefix_ + key + ".");
    read(inner);
    inner.Finish();
  }

  void Get(const string& key, bool& into) {
    With(key, [&](const toml::node& node) { into = Exact<bool>(node, "true or false"); });
  }
  void Get(const string& key, std::size_t& into, std::int64_t most = INT64_MAX) {
    With(key, [&](const toml::node& node) {
      const auto number = Exact<std::int64_t>(node, "a whole number");
      if (number < 1 || number > most) {
        throw Error(Code::kMisuse, most == INT64_MAX
                                       ? "it must be at least 1"
                                       : "it must be from 1 to " + std::to_string(most));
      }
      into = number;
    });
  }
  void Get(const string& key, Timeout& into) {
    With(key, [&](const toml::node& node) {
      into = cli::ParseTime(Exact<string>(node, "a time in quotes, such as \"2s\""));
    });
  }
  template <class Convert = std::identity>
  void Get(const string& key, string& into, Convert convert = {}) {
    With(key, [&](const toml::node& node) { into = convert(Exact<string>(node, "a string")); });
  }
  template <class Convert = std::identity>
  void Get(const string& key, Strings& into, Convert convert = {}) {
    With(key, [&](const toml::node& node) {
      const char* const wanted = "a list of strings, such as [\"a\", \"b\"]";
      if (!node.is_array()) throw Error(Code::kMisuse, string("it must be ") + wanted);
      into.clear();
      for (const toml::node& item : *node.as_array())
        into.push_back(convert(Exact<string>(item, wanted)));
    });
  }

  Strings Keys() const {
    Strings keys;
    for (const auto& [key, node] : table_) keys.emplace_back(key.str());
    return keys;
  }

  void Finish() const {
    for (const auto& [key, node] : table_) {
      if (known_.contains(string(key.str()))) continue;
      string choices;
      for (const string& known : known_) choices += (choices.empty() ? "" : ", ") + known;
      throw Fault(node, "unknown key " + Printable(prefix_ + string(key.str())) +
                            "; the keys here are " + choices);
    }
  }

  Error Fault(const toml::node& node, const string& what) const {
    return {Code::kMisuse,
            Printable(file_) + ":" + std::to_string(node.source().begin.line) + ": " + what};
  }

 private:
  template <class T>
  static T Exact(const toml::node& node, const char* wanted) {
    const std::optional<T> value = node.value_exact<T>();
    if (!value) throw Error(Code::kMisuse, string("it must be ") + wanted);
    return *value;
  }

  const string& file_;
  const toml::table& table_;
  const string prefix_;
  std::set<string> known_;
};

toml::table Parse(const string& path, const char* what) {
  const string text = ReadTextFile(path, what, kLongestFile);
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    throw Error(Code::kMisuse, Printable(path) + ":" + std::to_string(error.source().begin.line) +
                                   ": " + Printable(error.description(), 500));
  }
}

auto OneOf(Strings choices) {
  return [choices = std::move(choices)](const string& word) {
    if (std::ranges::find(choices, word) != choices.end()) return word;
    string all;
    for (const string& choice : choices) all += (all.empty() ? "" : ", ") + choice;
    throw Error(Code::kMisuse, "\"" + Printable(word) + "\" is none of " + all);
  };
}

string Identity(const string& text) {
  if (text == "*" || text == "anonymous" || text.starts_with("user:") ||
      text.starts_with("token:") || text.starts_with("cert:"))
    return text;
  throw Error(Code::kMisuse,
              "\"" + Printable(text) +
                  "\" is no identity; write user:NAME, token:NAME, cert:NAME or anonymous");
}

string CheckedAddress(const string& text) { return io::Address::Parse(text), text; }

access::Rule ReadRule(Section& section, const toml::node& place) {
  access::Rule rule;
  Strings names;
  Strings actions;
  Strings selectors = {"*"};
  Strings known_actions;
  for (int action = 0; action < wire::Rights::Action_ARRAYSIZE; ++action)
    known_actions.push_back(access::ToString(static_cast<access::Action>(action)));
  section.Get("who", rule.who, Identity);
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

void ReadLimits(Section& limits, NodeOptions& node) {
  limits.Get("message_bytes", node.max_message_bytes, std::int64_t{1} << 30);
  limits.Get("logins", node.max_logins);
  limits.Get("login_time", node.connect_timeout);
  limits.Get("silence_time", node.silence_timeout);
  limits.Get("drain_time", node.close_grace);
  limits.Get("connections_per_peer", node.per_peer.connections);
  limits.Get("names_per_peer", node.per_peer.names);
  limits.Get("watches_per_peer", node.per_peer.watches);
  limits.Get("bytes_per_peer", node.per_peer.bytes);
}

}  // namespace

std::vector<access::Rule> ReadPolicy(const string& path) {
  const toml::table table = Parse(path, "the policy file");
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

Config ReadConfig(const string& path) {
  const toml::table table = Parse(path, "the config file");
  const auto beside = [folder = std::filesystem::absolute(path).parent_path()](const string& file) {
    return (folder / file).string();
  };
  const auto secret = [&beside](const string& file) { return ReadTokenFile(beside(file)); };
  Config config;
  Settings& settings = config.settings;
  Section top(path, table, "");
  top.Get("listen", settings.listen, CheckedAddress);
  top.Get("insecure", settings.node.insecure);
  top.Get("load", settings.load, beside);
  top.Get("io_threads", settings.io_threads, 1024);
  top.Get("revoked", settings.revoked, [](const string& identity) {
    if (identity.find('*') != string::npos)
      throw Error(Code::kMisuse, "name each identity in full");
    return Identity(identity);
  });
  string policy;
  top.Get("policy", policy, beside);
  top.Table("tokens", [&](Section& tokens) {
    for (const string& name : tokens.Keys()) {
      tokens.Get(name, name == "default" ? settings.node.token : settings.tokens[name],
                 [&](const string& file) { return nodes::CheckName(name), secret(file); });
    }
  });
  top.Table("tls", [&](Section& tls) {
    tls.Get("ca", settings.node.ca_file, beside);
    tls.Get("identity", settings.node.identity_file, beside);
  });
  top.Table("limits", [&](Section& limits) { ReadLimits(limits, settings.node); });
  top.Table("log", [&](Section& log) {
    log.Get("level", config.log_level, OneOf({"info", "warning", "off"}));
    log.Get("format", config.log_format, OneOf({"text", "json"}));
  });
  top.Table("metrics", [&](Section& metrics) {
    metrics.Get("listen", config.metrics, [](const string& text) {
      if (text.find('/') != string::npos || !Try([&] { CheckedAddress("tcp://" + text); }).ok())
        throw Error(Code::kMisuse, "it must be host:port, as in 127.0.0.1:9400");
      return text;
    });
  });
  top.Table("cluster", [&](Section& cluster) {
    cluster.Get("etcd", settings.etcd.endpoints);
    cluster.Get("advertise", settings.advertise, CheckedAddress);
    cluster.Get("prefix", settings.etcd.prefix);
    cluster.Get("etcd_ca", settings.etcd.ca_file, beside);
    cluster.Get("etcd_certificate", settings.etcd.certificate_file, beside);
    cluster.Get("etcd_key", settings.etcd.key_file, beside);
    cluster.Get("etcd_user", settings.etcd.user);
    cluster.Get("etcd_password_file", settings.etcd.password, secret);
  });
  top.Finish();
  if (!policy.empty()) settings.policy = ReadPolicy(policy);
  return config;
}

}  // namespace objwire::broker
