#include "objwire/broker/cluster/etcd_registry.h"

#include <algorithm>
#include <set>

namespace objwire::broker {
namespace {

// etcd's default is 128 operations to a transaction, counting those of the largest nested one.
constexpr std::size_t kMostPerRequest = 100;
constexpr std::size_t kMostQueued = std::size_t{1} << 20;
constexpr std::chrono::seconds kRequestPatience{3};

std::uint64_t FromHex(const std::string& text, std::size_t start = 0) {
  return std::strtoull(text.c_str() + std::min(start, text.size()), nullptr, 16);
}

Json IsAbsent(Json keys) {
  keys.update({{"target", "CREATE"}, {"result", "EQUAL"}, {"create_revision", "0"}});
  return keys;
}

Json Key(const std::string& key) { return {{"key", ToBase64(key)}}; }

Json OneOf(const char* kind, Json request) { return Json::array({{{kind, std::move(request)}}}); }

}  // namespace

EtcdRegistry::EtcdRegistry(const EtcdSettings& settings, std::uint64_t broker, const Member& self,
                           std::function<void(Members)> members_changed)
    : names_(settings.prefix + "names/"),
      members_(settings.prefix + "members/"),
      broker_(broker),
      members_changed_(std::move(members_changed)),
      mirror_(settings),
      lease_(settings, members_ + BrokerId(broker),
             Json{{"address", self.address}, {"secret", self.secret}}.dump()),
      writer_(settings, std::chrono::seconds(2)) {}

void EtcdRegistry::Start(Events events) {
  events_ = std::move(events);
  lease_.Start([this] { SettleAll(); });
  mirror_.Start({.changed = [this](const std::vector<std::string>& keys) { KeysChanged(keys); },
                 .listed = [this] { SettleAll(); }});
  writer_.Start([this] { Run(); });
}

void EtcdRegistry::Stop() {
  {
    const std::lock_guard lock(mutex_);
    if (std::exchange(stopped_, true)) return;
  }
  queued_.notify_all();
  writer_.Stop();
  mirror_.Stop();
  lease_.Stop();
  for (Operation& operation : std::exchange(queue_, {}))
    Fail(operation, Error(Code::kGone, "the broker is stopping"));
}

std::string EtcdRegistry::KeyOf(const std::string& name, std::uint64_t claim, bool replica) const {
  return names_ + name + (replica ? " " + BrokerId(NodeOf(claim)) : "");
}

std::string EtcdRegistry::NameIn(const std::string& key) const {
  return key.substr(names_.size(), key.find(' ', names_.size()) - names_.size());
}

// No name has a space or a character below it, and "!" is the next above.
Json EtcdRegistry::RangeOf(const std::string& name) const {
  return {{"key", ToBase64(names_ + name)}, {"range_end", ToBase64(names_ + name + "!")}};
}

std::string EtcdRegistry::ValueOf(std::uint64_t claim) const {
  return ToBase64(BrokerId(broker_) + " " + BrokerId(claim));
}

Claimant EtcdRegistry::Parse(const std::string& key, const std::string& value) const {
  return {FromHex(value), FromHex(value, value.find(' ')),
          key.find(' ', names_.size()) != std::string::npos};
}

std::vector<std::string> EtcdRegistry::NamesIn(const EtcdMirror::Values& values) const {
  std::vector<std::string> names;
  for (const auto& [key, value] : values) {
    if (std::string name = NameIn(key); names.empty() || names.back() != name)
      names.push_back(std::move(name));
  }
  return names;
}

std::vector<Claimant> EtcdRegistry::Claimants(const std::string& name) const {
  std::vector<Claimant> claimants;
  for (const auto& [key, value] : mirror_.Range(names_ + name, names_ + name + "!"))
    claimants.push_back(Parse(key, value));
  return claimants;
}

void EtcdRegistry::Claim(const std::string& name, std::uint64_t claim, bool replica, Done done) {
  Enqueue({Kind::kClaim, name, claim, replica, std::move(done)});
}

void EtcdRegistry::Release(const std::string& name, std::uint64_t claim, Done done) {
  Enqueue({Kind::kRelease, name, claim, false, std::move(done)});
}

void EtcdRegistry::Read(const std::string& name, std::function<void(std::vector<Claimant>)> done) {
  Enqueue({.kind = Kind::kRead, .name = name, .read = std::move(done)});
}

void EtcdRegistry::List(std::function<void(std::vector<std::string>)> done) {
  Enqueue({.kind = Kind::kList, .listed = std::move(done)});
}

void EtcdRegistry::Enqueue(Operation operation) {
  std::optional<Error> refusal = lease_.trouble();
  std::unique_lock lock(mutex_);
  if (stopped_) refusal = Error(Code::kGone, "the broker is stopping");
  if (queue_.size() >= kMostQueued)
    refusal = Error(Code::kOverloaded, "too much is waiting for etcd");
  if (refusal) {
    lock.unlock();
    if (!Fail(operation, *refusal)) return;
    lock.lock();
  }
  if (!stopped_) queue_.push_back(std::move(operation));
  queued_.notify_one();
}

void EtcdRegistry::KeysChanged(const std::vector<std::string>& keys) {
  if (std::ranges::any_of(keys, [this](const auto& key) { return key.starts_with(members_); })) {
    Members members;
    for (const auto& [key, value] : mirror_.Range(members_, EndOf(members_))) {
      if (const Json member = Json::parse(value, nullptr, false); member.is_object())
        members[FromHex(key, members_.size())] = {member.value("address", ""),
                                                  member.value("secret", "")};
    }
    members_changed_(std::move(members));
  }
  for (const std::string& key : keys) {
    if (!key.starts_with(names_)) continue;
    const EtcdMirror::Values now = mirror_.Range(key, key + '\0');
    const Claimant seen = Parse(key, now.empty() ? "" : now.begin()->second);
    std::unique_lock lock(mutex_);
    const auto held = held_.find(key);
    if ((held != held_.end()) != (seen.broker == broker_)) {
      queue_.push_back({Kind::kSettle, NameIn(key), held != held_.end() ? held->second : seen.claim,
                        seen.replica});
      queued_.notify_one();
    }
    lock.unlock();
    events_.changed(NameIn(key));
  }
}

void EtcdRegistry::SettleAll() {
  const std::lock_guard lock(mutex_);
  for (const auto& [key, claim] : held_)
    queue_.push_back({Kind::kSettle, NameIn(key), claim, Parse(key, "").replica});
  queued_.notify_one();
}

bool EtcdRegistry::Holds(const Operation& operation) const {
  return held_.contains(KeyOf(operation.name, operation.claim, operation.replica));
}

std::vector<EtcdRegistry::Operation> EtcdRegistry::NextBatch() {
  std::vector<Operation> batch;
  std::set<std::string> written;  // One transaction may write a key only once.
  std::unique_lock lock(mutex_);
  queued_.wait(lock, [this] { return !queue_.empty() || stopped_; });
  for (; !stopped_ && !queue_.empty() && batch.size() < kMostPerRequest; queue_.pop_front()) {
    Operation& next = queue_.front();
    const bool lists = next.kind == Kind::kList;
    if (!batch.empty() && lists != (batch[0].kind == Kind::kList)) break;
    if (next.kind != Kind::kRead && !lists && !written.insert(next.name).second) break;
    if (next.kind == Kind::kRelease) {
      // From here it is a key that this broker does not hold, and so must not have.
      const auto one = held_.find(KeyOf(next.name, next.claim, false));
      next.replica = one == held_.end() || one->second != next.claim;
      const auto held = held_.find(KeyOf(next.name, next.claim, next.replica));
      if (held != held_.end() && held->second == next.claim) held_.erase(held);
      next.kind = Kind::kSettle;
    }
    batch.push_back(std::move(next));
  }
  return batch;
}

Json EtcdRegistry::RequestFor(const Operation& operation) {
  if (operation.kind == Kind::kRead) return {{"request_range", RangeOf(operation.name)}};
  const std::string key = KeyOf(operation.name, operation.claim, operation.replica);
  const std::string lease = std::to_string(lease_.id());
  Json target = Key(key);
  if (operation.kind == Kind::kSettle && !Holds(operation)) {
    target.update({{"target", "VALUE"}, {"result", "EQUAL"}, {"value", ValueOf(operation.claim)}});
    return {{"request_txn",
             {{"compare", Json::array({target})},
              {"success", OneOf("request_delete_range", Key(key))}}}};
  }
  const std::uint64_t claim = operation.kind == Kind::kSettle ? held_.at(key) : operation.claim;
  target.update({{"value", ValueOf(claim)}, {"lease", lease}});
  Json free = Json::array(
      {IsAbsent(operation.replica ? Key(names_ + operation.name) : RangeOf(operation.name))});
  if (operation.replica) free.push_back(IsAbsent(Key(key)));
  return {{"request_txn",
           {{"compare", operation.fence.is_null() ? free : operation.fence},
            {"success", OneOf("request_put", target)},
            {"failure", OneOf("request_range", RangeOf(operation.name))}}}};
}

void EtcdRegistry::Run() {
  for (std::vector<Operation> batch; !(batch = NextBatch()).empty();) {
    const Result<Json> answers = Try([&]() -> Json {
      if (const std::optional<Error> trouble = lease_.trouble()) throw Error(*trouble);
      if (batch[0].kind == Kind::kList)
        return NamesIn(writer_.List(names_, kRequestPatience).values);
      Json requests = Json::array();
      for (const Operation& operation : batch) requests.push_back(RequestFor(operation));
      return writer_.Post("/v3/kv/txn", {{"success", requests}}, kRequestPatience).at("responses");
    });
    std::vector<Operation> again;
    for (std::size_t i = 0; i < batch.size(); ++i) {
      const Result<bool> repeat = Try([&] {
        return Finish(batch[i],
                      batch[i].kind == Kind::kList ? answers.value() : answers.value().at(i));
      });
      if (repeat.ok() ? repeat.value() : Fail(batch[i], Error(repeat.error()).With(Ran::kMaybe)))
        again.push_back(std::move(batch[i]));
    }
    if (!answers.ok()) {
      // What is waiting would fail in the same way, one batch after another.
      std::unique_lock lock(mutex_);
      std::deque<Operation> waiting = std::exchange(queue_, {});
      lock.unlock();
      for (Operation& operation : waiting) {
        if (Fail(operation, answers.error())) again.push_back(std::move(operation));
      }
      writer_.Pause(std::chrono::milliseconds(100));
    }
    const std::lock_guard lock(mutex_);
    queue_.insert(queue_.begin(), std::make_move_iterator(again.begin()),
                  std::make_move_iterator(again.end()));
  }
}

bool EtcdRegistry::Finish(Operation& operation, const Json& response) {
  const auto entries_of = [](const Json& one) {
    return one.at("response_range").value("kvs", Json::array());
  };
  if (operation.kind == Kind::kList) {
    operation.listed(response.get<std::vector<std::string>>());
    return false;
  }
  if (operation.kind == Kind::kRead) {
    std::vector<Claimant> claimants;
    for (const Json& entry : entries_of(response))
      claimants.push_back(Parse(BytesOf(entry, "key"), BytesOf(entry, "value")));
    operation.read(std::move(claimants));
    return false;
  }
  const Json& outcome = response.at("response_txn");
  if (!outcome.value("succeeded", false) && (operation.kind == Kind::kClaim || Holds(operation)))
    return Contest(operation, entries_of(outcome.at("responses").at(0)));
  if (operation.kind == Kind::kClaim) {
    const std::lock_guard lock(mutex_);
    held_[KeyOf(operation.name, operation.claim, operation.replica)] = operation.claim;
  }
  if (operation.done) operation.done({});
  return false;
}

bool EtcdRegistry::Contest(Operation& operation, const Json& entries) {
  const std::string key = KeyOf(operation.name, operation.claim, operation.replica);
  const bool fenced = !std::exchange(operation.fence, nullptr).is_null();
  if (entries.empty()) return true;
  const auto same = std::ranges::find_if(
      entries, [&key](const Json& entry) { return BytesOf(entry, "key") == key; });
  const Json& entry = same != entries.end() ? *same : entries.at(0);
  const Claimant claimant = Parse(BytesOf(entry, "key"), BytesOf(entry, "value"));
  Json unchanged = Key(key);
  unchanged.update(
      {{"target", "MOD"}, {"result", "EQUAL"}, {"mod_revision", entry.at("mod_revision")}});

  if (same != entries.end()) {
    const bool settling = operation.kind == Kind::kSettle;
    if (settling && claimant.broker == broker_ && NumberOf(entry, "lease") == lease_.id()) {
      if (operation.done) operation.done({});
      return false;
    }
    // It is this broker's own leftover, or the same node's from the broker that it was at before.
    if ((claimant.broker == broker_ && (settling || !Holds(operation))) ||
        (!settling && Supersedes(operation.claim, claimant.claim))) {
      operation.fence = Json::array({unchanged});
      return true;
    }
    // A broker that has stopped in order is no member, though its lease has a moment left.
    if (!settling && !fenced) {
      operation.fence =
          Json::array({unchanged, IsAbsent(Key(members_ + BrokerId(claimant.broker)))});
      return true;
    }
  }
  if (operation.kind == Kind::kClaim) {
    operation.done(NameTaken(operation.name, "a node at the broker " + BrokerId(claimant.broker),
                             claimant.replica));
    return false;
  }
  std::unique_lock lock(mutex_);
  const std::uint64_t claim = held_.extract(key).mapped();
  lock.unlock();
  events_.lost(operation.name, claim);
  if (operation.done) operation.done({});
  return false;
}

bool EtcdRegistry::Fail(Operation& operation, const Error& error) {
  switch (operation.kind) {
    case Kind::kClaim:
      operation.done(Error(error.code() == Code::kGone ? Code::kGone : Code::kUnreachable,
                           "the cluster cannot give out \"" + operation.name +
                               "\" without a quorum of etcd: " + error.message(),
                           error.may_have_run() ? Ran::kMaybe : Ran::kNo));
      return false;
    case Kind::kRead:
      operation.read(Claimants(operation.name));
      return false;
    case Kind::kList:
      operation.listed(NamesIn(mirror_.Range(names_, EndOf(names_))));
      return false;
    default:
      // A release takes effect here at once, and in etcd when it can.
      if (const Done done = std::exchange(operation.done, nullptr)) done({});
      return true;
  }
}

}  // namespace objwire::broker
