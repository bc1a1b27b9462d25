// A copy of all that etcd has under one prefix, kept up by a watch.
#pragma once

#include <optional>

#include "objwire/broker/cluster/etcd_client.h"

namespace objwire::broker {

// Thread-safe. While etcd is out of reach it keeps what it last heard.
class EtcdMirror {
 public:
  using Values = std::map<std::string, std::string>;
  // Both run on the mirror's thread, after it has changed.
  struct Events {
    std::function<void(const std::vector<std::string>& keys)> changed;
    std::function<void()> listed;  // Changes that undid each other may have been missed.
  };

  explicit EtcdMirror(const EtcdSettings& settings);

  void Start(Events events);
  void Stop() { client_.Stop(); }

  // The keys from `first` up to, but without, `end`.
  Values Range(const std::string& first, const std::string& end) const;

 private:
  void Run();
  void ListAfresh();
  // False if the watch cannot go on.
  bool Apply(const Json& response);

  const std::string prefix_;
  Events events_;
  std::int64_t revision_ = 0;  // 0 if a listing is needed. The thread's alone.
  mutable std::mutex mutex_;
  Values values_;
  EtcdClient client_;
};

}  // namespace objwire::broker
