#include "objwire/broker/cluster/etcd_lease.h"

#include <future>

#include "objwire/client/io/log.h"

namespace objwire::broker {
namespace {

using std::chrono::seconds;

// Long enough for etcd to elect a leader.
constexpr seconds kLeasePatience{3};

}  // namespace

EtcdLease::EtcdLease(const EtcdSettings& settings, std::string key, std::string value)
    : life_(settings.lease),
      key_(std::move(key)),
      value_(std::move(value)),
      client_(settings, seconds(1)) {}

void EtcdLease::Start(std::function<void()> renewed) {
  renewed_ = std::move(renewed);
  const auto first = std::make_shared<std::promise<void>>();
  client_.Start([this, first] {
    Note(Try([this] { Refresh(); }));
    first->set_value();
    while (client_.Pause(std::chrono::milliseconds(trouble() ? 200 : 1000)))
      Note(Try([this] { Refresh(); }));
  });
  first->get_future().wait();
  if (const std::optional<Error> failure = trouble(); failure && failure->code() == Code::kDenied)
    throw Error(*failure);
}

void EtcdLease::Stop() {
  client_.Stop();
  if (id_ == 0 || trouble()) return;
  const auto removed = std::make_shared<std::promise<void>>();
  client_.Start([this, removed] {
    static_cast<void>(
        Try([this] { client_.Post("/v3/kv/deleterange", {{"key", ToBase64(key_)}}, {}); }));
    removed->set_value();
  });
  removed->get_future().wait_for(seconds(1));
  client_.Stop();
  id_ = 0;
}

void EtcdLease::Refresh() {
  // Once in trouble, each round is short, so that the end of it is noticed soon.
  const Clock::duration patience = trouble() ? seconds(0) : kLeasePatience;
  if (id_ != 0) {
    const Json answer =
        client_.Post("/v3/lease/keepalive", {{"ID", std::to_string(id_)}}, patience);
    if (NumberOf(answer, "TTL") > 0) return;
    io::LogWarning("this broker's lease in etcd has run out; claiming its names again");
  }
  const std::int64_t granted =
      NumberOf(client_.Post("/v3/lease/grant", {{"TTL", life_.count()}}, patience), "ID");
  client_.Post(
      "/v3/kv/put",
      {{"key", ToBase64(key_)}, {"value", ToBase64(value_)}, {"lease", std::to_string(granted)}},
      patience);
  if (id_.exchange(granted) != 0) renewed_();
}

void EtcdLease::Note(const Result<void>& attempt) {
  if (client_.stopping()) return;
  const std::lock_guard lock(mutex_);
  if (!attempt.ok() && !trouble_)
    io::LogWarning("no name can be published for now: " + attempt.error().message());
  if (attempt.ok() && trouble_) io::LogInfo("etcd answers again");
  trouble_ = attempt.ok() ? std::nullopt : std::optional(attempt.error());
}

std::optional<Error> EtcdLease::trouble() const {
  const std::lock_guard lock(mutex_);
  return trouble_;
}

}  // namespace objwire::broker
