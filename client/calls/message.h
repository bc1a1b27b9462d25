// A selector with a sender's signature, in the form that a connection binds to a number.
#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "objwire/client/calls/memo.h"
#include "objwire/proto/translation.h"

namespace objwire::proto {
class ForeignSignature;
}

namespace objwire::calls {

inline bool IsBuiltin(std::string_view selector) { return selector.starts_with("objwire."); }

// Thread-safe.
class WireMessage {
 public:
  // For a send made in this process. Immortal. Throws if the signature cannot travel.
  static const WireMessage& Of(const internal::Key& key);
  // From a peer's serialized wire.Message; shared by the connections that have bound the same one,
  // and freed with the last of them. Throws kProtocolError.
  static std::shared_ptr<const WireMessage> FromPeer(std::string_view serialized);
  ~WireMessage();

  std::uint64_t serial() const { return serial_; }  // Unique in the process, and not 0.
  const std::string& serialized() const { return serialized_; }
  const std::string& name() const { return name_; }
  // As a peer sees it, with no layouts.
  const Signature& signature() const { return *signature_; }
  // For a send made in this process, the C++ type that is wanted.
  const Type& own_result() const { return *own_result_; }
  // Whether it is one of the selectors that every object answers; and whether it is the ping.
  bool is_builtin() const { return is_builtin_; }
  bool is_ping() const { return is_ping_; }
  // Sent to a root, that can stay unanswered for as long as a name is absent, and is no load.
  bool is_await() const { return is_await_; }
  // Whether it reads a property; and whether it starts a watch.
  bool is_get() const { return is_get_; }
  bool is_watch() const { return is_watch_; }

  // The key under which a class's method cache holds this message's method. Null while no code in
  // this process has named the selector: a peer's names are never interned.
  const internal::Key* FindKey() const;

  // How a call passes to a method and back.
  struct Fit {
    std::string refusal;  // Empty if it may run.
    proto::ArgumentReader arguments;
    proto::Translation result;
  };
  // Each is worked out once. What they are given must be immortal.
  const Fit& FitTo(const Signature& declared) const {
    return fits_.Get(declared, [&] { return MakeFit(declared); });
  }
  const proto::Translation& ResultFrom(const Type& own) const;
  // Throws kProtocolError if there is none.
  const proto::Translation& FirstArgumentAs(const Type& own) const;

 private:
  WireMessage(Selector selector, const Signature& signature);
  explicit WireMessage(std::string serialized);
  void SetName(std::string name);
  Fit MakeFit(const Signature& declared) const;

  const std::uint64_t serial_;
  std::string serialized_;
  std::string name_;
  bool is_builtin_ = false;
  bool is_ping_ = false;
  bool is_await_ = false;
  bool is_get_ = false;
  bool is_watch_ = false;
  std::unique_ptr<proto::ForeignSignature> foreign_;
  const Signature* signature_ = nullptr;
  const Type* own_result_ = nullptr;
  mutable std::atomic<const internal::Key*> key_{nullptr};
  mutable Memo<Signature, Fit> fits_;
  mutable Memo<Type, proto::Translation> results_;
  mutable Memo<Type, proto::Translation> first_arguments_;
};

}  // namespace objwire::calls
