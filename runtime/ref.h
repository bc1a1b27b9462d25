// References to objects, and the sends that they take. Include <objwire/runtime/runtime.h> for
// the definitions of the templates.
#pragma once

#include <functional>
#include <iosfwd>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "objwire/runtime/error.h"
#include "objwire/runtime/internal/object.h"
#include "objwire/runtime/selector.h"

namespace objwire {

class Class;
class Protocol;
class Ref;
class ScopedRef;
class Value;
struct CallOptions;
template <class T>
class Future;
template <class F>
class Message;

// The sends, shared by Ref, Class and Self. All are thread-safe as far as the method is.
// A send to nil does nothing and returns `R{}`.
template <class Derived>
class Receiver {
 public:
  // Throws what the method throws, or an Error.
  template <class R, SelectorLiteral Name, class... Args>
  R Send(const Args&... arguments) const&;

  template <class R, SelectorLiteral Name, class... Args>
  Result<R> TrySend(const Args&... arguments) const;

  // A remote method, or one that takes a Reply, answers later. Any other has run on return.
  template <class R, SelectorLiteral Name, class... Args>
  Future<R> SendAsync(const Args&... arguments) const;

  // Waits for no remote answer, and throws if the message cannot be sent. A local method runs at
  // once, and what it throws reaches the sender.
  template <SelectorLiteral Name, class... Args>
  void SendOneway(const Args&... arguments) const;

  // For a selector that is chosen at run time.
  template <class R, class... Params>
  R Send(Message<R(Params...)> message, const std::type_identity_t<Params>&... arguments) const&;
  template <class R, class... Params>
  Future<R> SendAsync(Message<R(Params...)> message,
                      const std::type_identity_t<Params>&... arguments) const;

  // For types that are known only at run time.
  Value Perform(Selector selector, const std::vector<Value>& arguments) const;
  Future<Value> PerformAsync(Selector selector, const std::vector<Value>& arguments) const;
  void PerformOneway(Selector selector, const std::vector<Value>& arguments) const;

  // Key-value access: through a property's accessors, or else an ivar of that name.
  template <class T = Value>
  T Get(std::string_view key) const;
  template <class T>
  void Set(std::string_view key, const T& value) const;

  bool RespondsTo(Selector selector) const;

 private:
  internal::Object* target() const { return static_cast<const Derived*>(this)->object(); }
};

// A counted reference to an object, or nil. Comparing, hashing and printing never send a message
// to another process.
class Ref : public Receiver<Ref> {
 public:
  Ref() = default;
  Ref(std::nullptr_t) {}
  Ref(const Ref& other) : object_(other.object_) {
    if (object_ != nullptr) internal::Retain(object_);
  }
  Ref(Ref&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() {
    if (object_ != nullptr) internal::Release(object_);
  }

  using Receiver::Send;
  // `init` consumes a temporary receiver. Where the root class's own is in effect, which only
  // returns self, that spares a retain and a release.
  template <class R, SelectorLiteral Name>
    requires(std::is_same_v<R, Ref> && std::string_view(Name.text) == "init")
  R Send() &&;

  explicit operator bool() const { return object_ != nullptr; }
  friend bool operator==(const Ref& a, const Ref& b) { return a.object_ == b.object_; }

  // The object's isa; for a class object, its metaclass.
  Class GetClass() const;
  // Changes this object's dispatch alone, and returns the old class. Throws kMisuse if the new
  // class needs a C++ type or ivars that the object lacks.
  Class SetClass(Class cls) const;
  bool IsKindOf(Class cls) const;
  bool ConformsTo(Protocol protocol) const;

  // The C++ object inside, or null if there is no T. A proxy holds none.
  template <class T>
  T* If() const;
  // The same, keeping the C++ object alive. For a wrapped one it shares with the original owners.
  template <class T>
  std::shared_ptr<T> Share() const;

  // For one send with its own deadline or stop token: `ref.With({.timeout = 2s})->Send<...>()`.
  ScopedRef With(const CallOptions& options) const;

  internal::Object* object() const { return object_; }
  // Takes over a count that the caller holds.
  static Ref Adopt(internal::Object* object) {
    Ref ref;
    ref.object_ = object;
    return ref;
  }
  // Becomes nil, and leaves its count to the caller.
  internal::Object* Leak() { return std::exchange(object_, nullptr); }
  static Ref Retain(internal::Object* object) {
    if (object != nullptr) internal::Retain(object);
    return Adopt(object);
  }

 private:
  internal::Object* object_ = nullptr;
};

// The object's answer to `description`.
std::string ToString(const Ref& ref);
std::ostream& operator<<(std::ostream& out, const Ref& ref);

// A reference that does not keep its object alive. It reads nil from the last release on.
class Weak {
 public:
  Weak() = default;
  Weak(const Ref& ref);
  Weak(const Weak& other);
  Weak(Weak&& other) noexcept : side_(std::exchange(other.side_, nullptr)) {}
  Weak& operator=(Weak other) noexcept {
    std::swap(side_, other.side_);
    return *this;
  }
  ~Weak();

  Ref Lock() const;
  bool expired() const;

 private:
  internal::Side* side_ = nullptr;
};

// Undoes a registration when it goes: an interposer, an observer, a watch or a published name.
class [[nodiscard]] Handle {
 public:
  Handle() = default;
  explicit Handle(std::function<void()> undo) : undo_(std::move(undo)) {}
  Handle(Handle&& other) noexcept : undo_(std::exchange(other.undo_, nullptr)) {}
  Handle& operator=(Handle other) noexcept {
    std::swap(undo_, other.undo_);
    return *this;
  }
  ~Handle() { Reset(); }

  void Reset() {
    if (const auto undo = std::exchange(undo_, nullptr)) undo();
  }

 private:
  std::function<void()> undo_;
};

}  // namespace objwire

template <>
struct std::hash<objwire::Ref> {
  std::size_t operator()(const objwire::Ref& ref) const noexcept {
    return std::hash<const void*>{}(ref.object());
  }
};
