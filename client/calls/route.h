// The C++ object inside a proxy: where calls to that proxy go.
//
// A proxy's class is a root with almost no methods. A send to it misses, so the runtime's ordinary
// forwarding gives the Invocation to its Route.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "objwire/client/calls/call.h"
#include "objwire/runtime/runtime.h"

namespace objwire::calls {

// Whether a full queue turns a call away. Only a sender that can wait and try again asks for that.
enum class Room : bool { kAny, kRequired };

// How many calls, and bytes of arguments, one proxy lets pile up before its senders wait.
inline constexpr std::size_t kWindowCalls = 4096;
inline constexpr std::size_t kWindowBytes = std::size_t{16} << 20;

// Thread-safe.
class Route {
 public:
  Route(const Route&) = delete;
  Route& operator=(const Route&) = delete;
  virtual ~Route();

  // Makes a proxy around a new T, a subclass. `name` is that of its class in the runtime.
  template <class T, class... Args>
  static Ref MakeProxy(const char* name, Args&&... arguments) {
    static const Class cls = (ProxyClass(), Define<T, Route>(name).Register());
    auto construct = [&](void* memory) { ::new (memory) T(std::forward<Args>(arguments)...); };
    Ref proxy = internal::Allocate(
        cls, [](void* memory, void* f) { internal::Cast<decltype(construct)>(f)(memory); },
        &construct);
    internal::InstanceOf<Route>(proxy.object()).self_ = proxy.object();
    return proxy;
  }
  static Class ProxyClass();

  // Takes the call on, to end it sooner or later. Returns false, and leaves the call untouched,
  // only if room is required and there is none; Context::NoteRoom then follows. Blocks only if
  // room is required.
  virtual bool Start(CallPtr call, Room room) = 0;

  // For a call that this route supervises: true if it takes the call back.
  virtual bool Retry(Call& /*call*/, const Error& /*error*/) { return false; }

  virtual Context& context() const = 0;
  virtual std::string Name() const = 0;
  // What the proxy stands for at present, if it is a stand-in.
  virtual Ref Current() const { return nullptr; }
  // The connection that a plain proxy uses.
  virtual Peer* peer() const { return nullptr; }
  // Unanswered calls.
  virtual std::size_t Load() const { return 0; }

  bool gone() const { return gone_.load(); }
  // From now on it takes no calls. Tells the watchers, and every peer that it was handed on to.
  void MarkGone();
  // Returns true if it has gone already.
  bool MarkHandedOn(const Peer& holder);
  // `notice` must not block: it runs on whichever thread learns of the loss, or at once.
  Handle WhenGone(std::function<void()> notice);

 protected:
  Route() = default;

  Ref self() const { return Ref::Retain(self_); }
  internal::Object* object() const { return self_; }
  void Supervise(Call& call);
  // Whether `error` allows another attempt. If so, prepares the call for it.
  static bool PrepareRetry(Call& call, const Error& error);

 private:
  using Notice = std::shared_ptr<std::function<void()>>;

  void Forward(Invocation& invocation);
  // `sent` is a second count on `call`.
  void StartWhenRoom(const CallPtr& call, CallPtr sent);

  internal::Object* self_ = nullptr;
  // The one Peer that it was handed on to, which may have ended; or this route, for several.
  std::atomic<const void*> handed_to_{nullptr};
  std::atomic<bool> gone_{false};
  internal::SpinLock notices_lock_;
  std::unique_ptr<std::vector<Notice>> notices_;
};

// Null unless `ref` is a proxy.
Route* RouteOf(const Ref& ref);

// Follows stand-ins to the object or plain proxy behind them.
enum class Guards : bool { kFollow, kKeep };
Ref Underlying(Ref ref, Guards guards = Guards::kFollow);
// Whether calls to `ref` go on to one object of another node.
bool Relays(const Ref& ref);

bool IsGone(const Ref& ref);
// The refusal of a call to an object that has gone.
Error ObjectGone(std::string_view why = "it was withdrawn, or its owner has left");

// Hands `call` to a proxy's route, or to a local object. The result is as for Route::Start.
bool Dispatch(Ref target, CallPtr call, Room room = Room::kAny);

// For wherever the thread may be leading: the last reference to a local object goes to a worker, so
// that no destructor of the program's runs under a baton.
void DropHeld(Ref ref);
inline void Drop(Ref ref) {
  if (ref) DropHeld(std::move(ref));
}
// Leaves each of them nil.
inline void Drop(std::span<Ref> refs) {
  for (Ref& ref : refs) Drop(std::move(ref));
}

// A proxy on which every call fails with `error`.
Ref BrokenProxy(Context& context, Error error);

// A call of the library's own. It never waits for room, goes even to an object that is marked gone,
// and runs its continuation, which must not block, on the thread that ends it.
CallPtr SendInternal(Context& context, const Ref& target, const internal::Key& key,
                     void* const* arguments, Clock::time_point deadline);

// Ends once all that was sent to `proxy` earlier has reached its object or been refused.
CallPtr Ping(Context& context, const Ref& proxy, Clock::time_point deadline);

}  // namespace objwire::calls
