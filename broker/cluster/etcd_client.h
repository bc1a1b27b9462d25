// etcd's v3 API through its JSON gateway, in which bytes are base64 and 64-bit numbers are strings.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <nlohmann/json.hpp>
#include <thread>

#include "objwire/broker/cluster/etcd_settings.h"
#include "objwire/runtime/call_scope.h"

namespace httplib {
class Client;
}

namespace objwire::broker {

using Json = nlohmann::json;

std::string ToBase64(const std::string& bytes);
// Both give the default for a field that is absent, which is how the gateway writes one.
std::string BytesOf(const Json& message, const char* field);
std::int64_t NumberOf(const Json& message, const char* field);
// The fields `key` and `range_end` for every key that starts with `prefix`.
Json PrefixRange(const std::string& prefix);
// The first key past those that start with `prefix`.
std::string EndOf(std::string prefix);

// One thread, with its own connections to etcd. All but Stop is for that thread alone.
class EtcdClient {
 public:
  // `timeout` is for one request to one endpoint.
  EtcdClient(EtcdSettings settings, Clock::duration timeout);
  ~EtcdClient();

  void Start(std::function<void()> body);
  // Breaks off what is under way, and joins the thread.
  void Stop();
  bool stopping() const { return stopping_; }
  // Returns early, and false, on Stop.
  bool Pause(Clock::duration time);

  // Tries the endpoints in turn, so the request must be safe to repeat. Throws kUnreachable if none
  // has a leader within `patience`, kDenied, or kProtocolError if etcd refuses the request itself.
  Json Post(const std::string& path, const Json& request, Clock::duration patience);

  struct Listing {
    std::map<std::string, std::string> values;
    std::int64_t revision = 0;
  };
  // All that is under `prefix` at one revision, a page at a time.
  Listing List(const std::string& prefix, Clock::duration patience);

  // Passes on each response until `received` returns false, the stream breaks, or it has been quiet
  // for the timeout. Throws if there was none.
  void Watch(const Json& request, const std::function<bool(const Json&)>& received);

 private:
  // One attempt at the present endpoint. `received` gets each message.
  void Exchange(const std::string& path, const Json& request,
                const std::function<bool(const Json&)>& received);
  void LogIn();

  const EtcdSettings settings_;
  std::vector<std::unique_ptr<httplib::Client>> endpoints_;
  std::size_t present_ = 0;
  std::string token_;

  std::atomic<bool> stopping_{false};
  std::mutex mutex_;
  std::condition_variable changed_;
  bool running_ = false;
  std::thread thread_;
};

}  // namespace objwire::broker
