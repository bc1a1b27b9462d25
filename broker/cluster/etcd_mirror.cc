#include "objwire/broker/cluster/etcd_mirror.h"

#include <algorithm>

namespace objwire::broker {

// A quiet watch cannot be told from a broken one, so it is made anew after this long.
constexpr std::chrono::seconds kQuietTime{3};

EtcdMirror::EtcdMirror(const EtcdSettings& settings)
    : prefix_(settings.prefix), client_(settings, kQuietTime) {}

void EtcdMirror::Start(Events events) {
  events_ = std::move(events);
  client_.Start([this] { Run(); });
}

EtcdMirror::Values EtcdMirror::Range(const std::string& first, const std::string& end) const {
  const std::lock_guard lock(mutex_);
  return {values_.lower_bound(first), values_.lower_bound(end)};
}

void EtcdMirror::Run() {
  while (!client_.stopping()) {
    // The lease's thread is the one to report that etcd is out of reach.
    const Result<void> watched = Try([this] {
      if (revision_ == 0) ListAfresh();
      Json request = PrefixRange(prefix_);
      request["start_revision"] = std::to_string(revision_ + 1);
      client_.Watch(request, [this](const Json& response) { return Apply(response); });
    });
    client_.Pause(std::chrono::milliseconds(watched.ok() ? 10 : 100));
  }
}

void EtcdMirror::ListAfresh() {
  EtcdClient::Listing listing = client_.List(prefix_, {});
  std::vector<std::pair<std::string, std::string>> differences;
  {
    const std::lock_guard lock(mutex_);
    std::set_symmetric_difference(values_.begin(), values_.end(), listing.values.begin(),
                                  listing.values.end(), std::back_inserter(differences));
    values_ = std::move(listing.values);
  }
  revision_ = listing.revision;
  std::vector<std::string> keys;
  keys.reserve(differences.size());
  for (auto& [key, value] : differences) keys.push_back(std::move(key));
  events_.changed(keys);
  events_.listed();
}

bool EtcdMirror::Apply(const Json& response) {
  // The history that is wanted has been compacted, or this etcd does not have it.
  if (response.value("canceled", false) || NumberOf(response, "compact_revision") != 0 ||
      (response.value("created", false) &&
       NumberOf(response.at("header"), "revision") < revision_)) {
    revision_ = 0;
    return false;
  }
  std::vector<std::string> keys;
  for (const Json& event : response.value("events", Json::array())) {
    const Json& entry = event.at("kv");
    const std::string& key = keys.emplace_back(BytesOf(entry, "key"));
    revision_ = NumberOf(entry, "mod_revision");
    const std::lock_guard lock(mutex_);
    if (event.value("type", "PUT") == "DELETE") {
      values_.erase(key);
    } else {
      values_[key] = BytesOf(entry, "value");
    }
  }
  if (!keys.empty()) events_.changed(keys);
  return true;
}

}  // namespace objwire::broker
