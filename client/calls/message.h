// A selector with a sender's signature, in the form that a connection binds to a number.
#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "objwire/runtime/type.h"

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
  const Signature& signature() const { return *signature_; }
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

  // Whether the arguments, or the result, can pass to or from a method with no conversion.
  bool ArgumentsMatch(const Signature& declared) const;
  bool ResultMatches(const Signature& declared) const;

 private:
  WireMessage(Selector selector, const Signature& signature);
  explicit WireMessage(std::string serialized);
  void SetName(std::string name);
  std::uintptr_t Compare(const Signature& declared) const;

  const std::uint64_t serial_;
  std::string serialized_;
  std::string name_;
  bool is_builtin_ = false;
  bool is_ping_ = false;
  bool is_await_ = false;
  bool is_get_ = false;
  bool is_watch_ = false;
  std::unique_ptr<proto::ForeignSignature> foreign_;
  const Signature* signature_;
  mutable std::atomic<const internal::Key*> key_{nullptr};
  // The last declared signature compared, which is immortal, with the two answers in its low bits.
  mutable std::atomic<std::uintptr_t> compared_{0};
};

}  // namespace objwire::calls
