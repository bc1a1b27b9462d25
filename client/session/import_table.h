// The peer's objects that this node holds, and the proxy for each.
#pragma once

#include <atomic>
#include <memory>
#include <unordered_map>

#include "objwire/client/calls/route.h"

namespace objwire::session {

// It lasts while a proxy or an unanswered call needs it. Its session's lock guards it, but the
// atomics may be used without that.
struct Import {
  std::uint64_t id = 0;
  std::uint64_t receipts = 0;         // To give back in a Release.
  internal::Object* proxy = nullptr;  // Not counted.
  std::size_t bytes_in_flight : 44 = 0;
  std::size_t unawaited_calls : 20 = 0;  // Those in flight whose senders have gone on.
  std::atomic<std::uint32_t> calls_in_flight{0};
  std::uint16_t proxies = 0;               // More than one while an earlier one is being destroyed.
  std::atomic<bool> has_one_order{false};  // See Route::KeepOneOrder.
  bool is_promise : 1 = false;             // `id` is the promise of a call.
  bool has_waiting_sender : 1 = false;     // One was turned away, as the window was full.

  bool window_full() const {
    return calls_in_flight.load(std::memory_order_relaxed) >= calls::kWindowCalls ||
           bytes_in_flight >= calls::kWindowBytes;
  }
  void AddCall(std::size_t bytes) {
    calls_in_flight.store(calls_in_flight.load(std::memory_order_relaxed) + 1,
                          std::memory_order_relaxed);
    bytes_in_flight += bytes;
  }
  // Returns true if a waiting sender should try again: once half the window is free.
  bool RemoveCall(std::size_t bytes) {
    const std::uint32_t calls = calls_in_flight.load(std::memory_order_relaxed) - 1;
    calls_in_flight.store(calls, std::memory_order_relaxed);
    bytes_in_flight -= bytes;
    if (!has_waiting_sender || calls > calls::kWindowCalls / 2 ||
        bytes_in_flight > calls::kWindowBytes / 2) {
      return false;
    }
    has_waiting_sender = false;
    return true;
  }
};

// A connection, as the proxies of its imports see it. Thread-safe.
class Importer : public calls::Connection {
 public:
  calls::NodeContext& node() const { return *node_; }
  // As Route::Start. `gone` is the proxy's own mark.
  virtual bool Start(Import& import, bool gone, calls::CallPtr call, calls::WhenFull when_full) = 0;
  virtual void OnProxyDestroyed(Import& import, const internal::Object* proxy) = 0;

 protected:
  Importer(std::shared_ptr<calls::NodeContext> node, std::string name)
      : Connection(std::move(name)), node_(std::move(node)) {}
  ~Importer() = default;

 private:
  const std::shared_ptr<calls::NodeContext> node_;
};

// Its session's lock guards it. No proxy may be dropped under that lock.
class ImportTable {
 public:
  // The one live proxy for `id`. `receipts` is 1 if the id came in a frame.
  Ref ProxyFor(Importer& importer, std::uint64_t id, bool is_promise, std::uint64_t receipts);
  // The import behind `proxy`, if that is a plain proxy of `importer`; otherwise null.
  static const Import* Behind(const Ref& proxy, const Importer& importer);

  // Nil if there is none.
  Ref Find(std::uint64_t id) const;
  std::vector<Ref> All() const;

  // Forgets `import` if nothing needs it any more, and then writes its Release to `out` if that is
  // given. Returns whether it wrote one.
  bool Collect(Import& import, proto::Buffer* out);

  std::size_t size() const { return imports_.size(); }

 private:
  static std::uint64_t KeyOf(std::uint64_t id, bool is_promise) {
    return 2 * id + (is_promise ? 1 : 0);
  }

  std::unordered_map<std::uint64_t, Import> imports_;
};

}  // namespace objwire::session
