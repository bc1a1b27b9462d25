// An Imp is the implementation of a method: code that can be fetched, called and moved elsewhere.
#pragma once

#include <atomic>
#include <memory>

#include "objwire/runtime/send.h"

namespace objwire {
namespace internal {

struct ClassData;

// What the runtime knows of a C++ type that classes are defined for. Immortal.
struct InstanceType {
  const std::type_info* identity;
  std::atomic<ClassData*> cls;           // Null until its class is registered.
  std::ptrdiff_t offset = 0;             // From Object::instance.
  std::vector<std::ptrdiff_t*> mirrors;  // Each library's copy of `instance_offset<T>`.
};

InstanceType& InternInstanceType(const std::type_info& identity, std::ptrdiff_t* mirror);

template <class T>
inline constinit std::ptrdiff_t instance_offset = 0;

template <class T>
InstanceType* InstanceTypeOf() {
  if constexpr (std::is_void_v<T>) {
    return nullptr;
  } else {
    static InstanceType& type = InternInstanceType(typeid(T), &instance_offset<T>);
    return &type;
  }
}

template <class T>
T& InstanceOf(Object* object) {
  return *reinterpret_cast<T*>(static_cast<char*>(object->instance) + instance_offset<T>);
}

// Runs a method on arguments of its own declared types, which it may move from. Returns a promise
// if the method answers later.
using FrameEntry = PromisePtr (*)(Object* self, Selector selector, ImpData* imp,
                                  void* const* arguments, void* result);

// What the compiler derives from one callable type.
struct ImpCode {
  Entry entry;  // Null if the method answers later.
  FrameEntry frame_entry;
  const std::type_info* canonical;
  const Signature* declared;
  const InstanceType* receiver;  // Null if the method needs no C++ object.
};

// Code with no captured state is interned and immortal. A closure is counted, or marked as
// running_imps.h says. Its ImpData is reused but never freed, so a sender may look at one that a
// stale slot names.
struct ImpData {
  std::atomic<Entry> entry{};
  std::atomic<std::uint32_t> count{};
  bool immortal = false;
  ImpCode code{};
  ClassHead* owner{};                                     // Super sends start above it.
  alignas(void*) std::byte pointer[2 * sizeof(void*)]{};  // To a function or member.
  std::shared_ptr<void> closure{};

  void Retain() {
    if (!immortal) count.fetch_add(1, std::memory_order_relaxed);
  }
  void Release();
};

// A callable that has yet to be given a class.
struct ImpDraft {
  ImpCode code{};
  std::array<std::byte, 2 * sizeof(void*)> pointer{};
  std::shared_ptr<void> closure{};
};

Counted<ImpData> MakeImp(const ImpDraft& draft, ClassHead* owner);

// Empty if the slot no longer holds a method.
Counted<ImpData> AcquireImp(const Slot& slot);

// Frees the closures that have lost their last count, and that no thread is within any more.
void FreeWithdrawnImps();

// If `imp` still has its entry once this has been made, it keeps its closure until this goes.
class MarkedImp {
 public:
  [[gnu::always_inline]] MarkedImp(std::atomic<const void*>& mark, ImpData& imp)
      : mark_(mark), imp_(imp) {
    mark.store(&imp, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }
  MarkedImp(const MarkedImp&) = delete;
  MarkedImp& operator=(const MarkedImp&) = delete;
  [[gnu::always_inline]] ~MarkedImp() {
    mark_.store(nullptr, std::memory_order_release);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (imp_.entry.load(std::memory_order_relaxed) == nullptr) [[unlikely]]
      FreeWithdrawnImps();
  }

 private:
  std::atomic<const void*>& mark_;
  ImpData& imp_;
};

void CallImp(ImpData& imp, Object* self, const Key* key, void* const* arguments, void* result);

}  // namespace internal

// Holding an Imp keeps its behaviour, whatever later happens to the method that it came from.
class Imp {
 public:
  Imp() = default;
  explicit Imp(internal::Counted<internal::ImpData> data) : data_(std::move(data)) {}

  explicit operator bool() const { return static_cast<bool>(data_); }
  friend bool operator==(const Imp&, const Imp&) = default;

  const Signature& signature() const { return *data_->code.declared; }

  // Runs it with no lookup. Throws kMisuse if `self` lacks the C++ object that it works on.
  template <class R, class... Args>
  R Call(const Ref& self, Selector selector, const Args&... arguments) const {
    if (!self || !data_) return R();
    const internal::Key* key = Message<R(const Args&...)>(selector).key();
    if constexpr (std::is_void_v<R>) {
      CallImp(*data_, self.object(), key, internal::Addresses(internal::Pass(arguments)...).data(),
              nullptr);
    } else {
      internal::CanonicalResult<R> result{};
      CallImp(*data_, self.object(), key, internal::Addresses(internal::Pass(arguments)...).data(),
              std::addressof(result));
      return internal::Narrow<R>(std::move(result), Ran::kMaybe);
    }
  }

  internal::ImpData* data() const { return data_.get(); }

 private:
  internal::Counted<internal::ImpData> data_;
};

// A method's receiver and selector. Declare a parameter of this type to get them. It is not
// counted, so convert it to a Ref to keep it.
class Self : public Receiver<Self> {
 public:
  Self(internal::Object* object, Selector selector, internal::ClassHead* owner)
      : object_(object), selector_(selector), owner_(owner) {}

  operator Ref() const { return Ref::Retain(object_); }
  Ref ref() const { return *this; }
  Selector selector() const { return selector_; }
  // In a class method, the class that received the message; otherwise the receiver's class.
  Class cls() const;

  // Starts the lookup above the class that this method was defined for.
  template <class R, SelectorLiteral Name, class... Args>
  [[gnu::always_inline]] R Super(const Args&... arguments) const {
    internal::ClassHead* above = owner_->superclass.load(std::memory_order_acquire);
    if (above == nullptr) [[unlikely]]
      ThrowNoSuperclass();
    return internal::SendThrough<R>(
        object_, FindSlot(above, internal::SiteFor<R, Name, const Args&...>()), arguments...);
  }

  internal::Object* object() const { return object_; }
  internal::ClassHead* owner() const { return owner_; }

 private:
  [[noreturn]] static void ThrowNoSuperclass();

  internal::Object* object_;
  Selector selector_;
  internal::ClassHead* owner_;
};

}  // namespace objwire
