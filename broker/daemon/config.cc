#include "objwire/broker/daemon/config.h"

#include <filesystem>

#include "objwire/broker/daemon/policy_file.h"
#include "objwire/broker/daemon/toml_section.h"
#include "objwire/client/node/names.h"

namespace objwire::broker {
namespace {

using std::string;

string CheckedAddress(const string& text) { return io::Address::Parse(text), text; }

void ReadLimits(Section& limits, NodeOptions& node) {
  limits.Get("max_message_bytes", node.max_message_bytes, std::int64_t{1} << 30);
  limits.Get("max_logins", node.max_logins);
  limits.Get("connect_timeout", node.connect_timeout);
  limits.Get("silence_timeout", node.silence_timeout);
  limits.Get("drain_timeout", node.drain_timeout);
  limits.Get("connections_per_peer", node.per_peer.connections);
  limits.Get("names_per_peer", node.per_peer.names);
  limits.Get("watches_per_peer", node.per_peer.watches);
  limits.Get("bytes_per_peer", node.per_peer.bytes);
}

}  // namespace

Config ReadConfig(const string& path) {
  const toml::table table = ParseToml(path, "the config file");
  const auto beside = [folder = std::filesystem::absolute(path).parent_path()](const string& file) {
    return (folder / file).string();
  };
  const auto secret = [&beside](const string& file) { return input::ReadTokenFile(beside(file)); };
  Config config;
  Settings& settings = config.settings;
  Section top(path, table, "");
  top.Get("listen", settings.listen, CheckedAddress);
  top.Get("insecure", settings.node.insecure);
  top.Get("plugins", settings.plugins, beside);
  top.Get("io_threads", settings.io_threads, 1024);
  top.Get("revoked", settings.revoked, [](const string& identity) {
    if (identity.find('*') != string::npos)
      throw Error(Code::kMisuse, "name each identity in full");
    return CheckedIdentity(identity);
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
    tls.Get("certificate", settings.node.certificate_file, beside);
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
