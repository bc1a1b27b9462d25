// The C++ object inside a proxy: where calls to that proxy go.
//
// A proxy's class is a root with almost no methods. A send to it misses, so the runtime's ordinary
// forwarding gives the Invocation to send.h, which makes a Call of it for the Route.
//
// A plain proxy stands for one object of one connection. The others are indirect, and pass their
// calls on: a name's, a promise's, a guard's, and that of a group of replicas.
#pragma once

#include <list>
#include <memory>
#include <string>
#include <vector>

#include "objwire/client/calls/call.h"
#include "objwire/client/calls/drop.h"
#include "objwire/runtime/runtime.h"

namespace objwire::calls {

// Back-pressure: how many calls, and bytes of arguments, one proxy lets pile up. That is its
// window.
inline constexpr std::size_t kWindowCalls = 4096;
inline constexpr std::size_t kWindowBytes = std::size_t{16} << 20;

// What a proxy does with a call when its window is full.
enum class WhenFull : bool {
  kQueue,   // The call is bounded elsewhere: by its origin's limits, or its thread's waiting.
  kRefuse,  // For a sender that can wait and try again.
};

// Thread-safe.
class Route {
 public:
  Route(const Route&) = delete;
  Route& operator=(const Route&) = delete;
  virtual ~Route();

  // Makes a proxy around a new T, a subclass. `name` is that of its class in the runtime. If T has
  // a ForwardingTarget, that is the class's `forwardingTargetForSelector:`.
  template <class T, class... Args>
  static Ref MakeProxy(const char* name, Args&&... arguments) {
    static const Class cls = [name] {
      ProxyClass();
      Builder<T> builder = Define<T, Route>(name);
      if constexpr (requires { &T::ForwardingTarget; })
        builder.LocalMethod("forwardingTargetForSelector:", &T::ForwardingTarget);
      return builder.Register();
    }();
    auto construct = [&](void* memory) { ::new (memory) T(std::forward<Args>(arguments)...); };
    Ref proxy = internal::Allocate(
        cls, [](void* memory, void* f) { internal::Cast<decltype(construct)>(f)(memory); },
        &construct);
    internal::InstanceOf<Route>(proxy.object()).self_ = proxy.object();
    return proxy;
  }
  static Class ProxyClass();

  // Takes the call on, to end it sooner or later. Returns false, and leaves the call untouched,
  // only to refuse it for a full window; NodeContext::window_opened is then notified in time. It
  // may block only with kRefuse.
  virtual bool Start(CallPtr call, WhenFull when_full) = 0;
  // For a call that this route supervises: true if it takes the call back.
  virtual bool Retry(Call& /*call*/, const Error& /*error*/) { return false; }

  virtual NodeContext& node() const = 0;
  virtual std::string Name() const = 0;
  // What a name or a promise stands for at present; otherwise nil.
  virtual Ref Current() const { return nullptr; }
  // What a guard guards; otherwise nil.
  virtual Ref Guarded() const { return nullptr; }
  // That of a plain proxy; otherwise null.
  virtual Connection* connection() const { return nullptr; }
  // Unanswered calls.
  virtual std::size_t Load() const { return 0; }
  // For a plain proxy, once one sender's calls to it have come over two different connections. From
  // now on no call to it passes another, even if they seem to have different senders.
  virtual void KeepOneOrder() {}

  // For the proxy of a stream: how long that may be silent. Empty for the node's `call_timeout`.
  std::optional<Clock::duration> patience() const {
    const std::chrono::duration<float> seconds(patience_seconds_.load());
    return seconds.count() > 0 ? std::optional(Timeout(seconds).duration()) : std::nullopt;
  }
  void set_patience(std::chrono::duration<float> time) { patience_seconds_ = time.count(); }
  // For its errors: the selector of the call that brought it, which is immortal. It may be null.
  const char* stream_selector() const { return stream_selector_; }
  void set_stream_selector(const char* selector) { stream_selector_ = selector; }

  Ref self() const { return Ref::Retain(self_); }
  bool gone() const { return gone_.load(); }
  // From now on it takes no calls. Tells the watchers, and every peer that it was handed on to.
  void MarkGone();
  // Returns true if it has gone already.
  bool MarkHandedOn(ConnectionId holder);
  // `notice` must not block: it runs on whichever thread learns of the loss, or at once.
  Handle WhenGone(std::function<void()> notice);

 protected:
  Route() = default;

  internal::Object* object() const { return self_; }
  // Has Retry called if `call` is rejected.
  void Supervise(Call& call);
  // Whether `error` allows another attempt. If so, prepares the call for it.
  static bool PrepareRetry(Call& call, const Error& error);

 private:
  friend OnewayCalls;
  using Notices = std::list<std::function<void()>>;

  static constexpr ConnectionId kNoHolder{0};
  static constexpr ConnectionId kSeveralHolders{UINT64_MAX};

  internal::Object* self_ = nullptr;
  std::atomic<ConnectionId> handed_to_{kNoHolder};  // That connection may have ended.
  std::atomic<std::uint32_t> oneway_calls_{0};      // This process's that have not ended.
  std::atomic<const char*> stream_selector_{nullptr};
  std::atomic<float> patience_seconds_{0};
  std::atomic<bool> has_sent_oneway_{false};
  std::atomic<bool> gone_{false};
  io::SpinLock notices_lock_;
  std::unique_ptr<Notices> notices_ OBJWIRE_GUARDED_BY(notices_lock_);
};

// Null unless `ref` is a proxy.
Route* RouteOf(const Ref& ref);
// Follows names and promises to the object, plain proxy or guard that they stand for at present.
Ref Nearest(Ref ref);
// The same, but also through guards.
Ref Underlying(Ref ref);
// The connection on which calls to `ref` go on to one object of another node; otherwise null.
Connection* NextHop(const Ref& ref);

// Whoever a message to `target` reaches, as an encoder asks for it.
class TargetDestination final : public proto::Destination {
 public:
  explicit TargetDestination(const Ref& target) : target_(target) {}
  Readers readers() const override;

 private:
  const Ref& target_;
};

bool IsGone(const Ref& ref);
// The refusal of a call to an object that has gone.
Error ObjectGone(std::string_view why = "it was withdrawn, or its owner has left");
// For a call that did not run because another one failed with `cause`.
Error NotRunBecauseOf(const Error& cause);
// A proxy on which every call fails with `error`.
Ref BrokenProxy(NodeContext& node, Error error);

// Hands `call` to a proxy's route, or to a local object. The result is as for Route::Start.
bool Dispatch(Ref target, CallPtr call, WhenFull when_full = WhenFull::kQueue);

}  // namespace objwire::calls
