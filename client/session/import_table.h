// The peer's objects that this node holds, and the proxy for each.
#pragma once

#include <atomic>
#include <memory>
#include <unordered_map>

#include "objwire/client/calls/route.h"

namespace objwire::session {

class Session;

// It lasts while a proxy or an unanswered call needs it. Its session's lock guards it.
struct Import {
  std::uint64_t id = 0;
  std::uint64_t receipts = 0;         // To give back in a Release.
  internal::Object* proxy = nullptr;  // Not counted.
  std::size_t bytes_in_flight = 0;
  std::atomic<std::uint32_t> calls_in_flight{0};
  std::uint16_t proxies = 0;  // More than one while an earlier proxy is being destroyed.
  bool is_promise = false;    // `id` is the promise of a call.
  bool turned_away = false;   // A sender is waiting for room.

  bool has_room() const {
    return calls_in_flight.load(std::memory_order_relaxed) < calls::kWindowCalls &&
           bytes_in_flight < calls::kWindowBytes;
  }
};

class ImportRoute final : public calls::Route {
 public:
  ImportRoute(std::shared_ptr<Session> session, Import& import)
      : session_(std::move(session)), import_(import) {}
  ~ImportRoute() override;

  bool Start(calls::CallPtr call, calls::Room room) override;
  calls::Context& context() const override;
  std::string Name() const override;
  calls::Peer* peer() const override;
  std::size_t Load() const override {
    return import_.calls_in_flight.load(std::memory_order_relaxed);
  }

  const Import& import() const { return import_; }

 private:
  const std::shared_ptr<Session> session_;
  Import& import_;
};

// Not thread-safe: its session guards it. No proxy may be dropped under that lock.
class ImportTable {
 public:
  // The one live proxy for `id`. `receipts` is 1 if the id came in a frame.
  Ref ProxyFor(Session& session, std::uint64_t id, bool is_promise, std::uint64_t receipts);

  // Nil if there is none.
  Ref Find(std::uint64_t id) const;
  std::vector<Ref> All() const;

  // Forgets an import that nothing needs any more, and writes its Release to `out` if that is
  // given.
  void Collect(Import& import, proto::Buffer* out);

  std::size_t size() const { return imports_.size(); }

 private:
  static std::uint64_t KeyOf(std::uint64_t id, bool is_promise) {
    return 2 * id + (is_promise ? 1 : 0);
  }

  std::unordered_map<std::uint64_t, Import> imports_;
};

}  // namespace objwire::session
