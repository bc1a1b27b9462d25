// A broker is a node whose root object is a directory. It relays a call as any node does for a
// reference that it has handed on.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "objwire/broker/settings.h"
#include "objwire/client/node.h"

namespace objwire::broker {

struct Parts;

// Serves from construction until it is destroyed, which closes it as Node::Close does. Thread-safe.
class Broker {
 public:
  // Throws as Node::Listen does, or as a plug-in does.
  explicit Broker(Settings settings = {});
  Broker(const Broker&) = delete;
  Broker& operator=(const Broker&) = delete;
  ~Broker();

  // Throws what the constructor would for settings that are wrong in themselves.
  static void Check(const Settings& settings);

  // Puts the credentials and the policy into effect, for live connections too. If it throws,
  // nothing has changed. Returns the names of the changed settings that need a restart instead.
  std::vector<std::string> Reload(Settings settings);

  std::vector<std::string> addresses() const;
  // The broker's own node.
  Node& node() { return node_; }
  NodeStats Stats() const { return node_.Stats(); }
  // Prometheus's text format.
  std::string Metrics() const;
  // Why it cannot do all its work at present, if it cannot.
  std::optional<std::string> Trouble() const;

  // What the destructor does. Only Metrics and Trouble may follow.
  void Stop();

 private:
  const Settings settings_;  // As at the start.
  const std::string etcd_tls_files_ = ReadTlsFiles(settings_.etcd);
  const std::shared_ptr<Parts> parts_;
  Node node_;
  std::vector<Handle> hosted_;
};

}  // namespace objwire::broker
