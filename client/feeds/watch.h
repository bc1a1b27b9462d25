// The publisher's end of one watch: for events, property changes, topics and traces alike.
#pragma once

#include <span>

#include "objwire/client/feeds/feed.h"

namespace objwire::feeds {

class Watch;

Readers ReadersAmong(std::span<const std::shared_ptr<Watch>> watches);

// A value that is about to be sent to some watches. It is encoded once, when first needed, or
// twice if some of them take only Values.
class Publication final : proto::Destination {
 public:
  // `type` is null for an update that is only a gap. All must outlive this.
  Publication(std::string_view key, const Type* type, const void* value, bool gap = false)
      : key_(key), type_(type), value_(value), gap_(gap || type == nullptr) {}
  explicit Publication(const Update& update)
      : Publication(update.key, update.value ? &TypeOf<Value>() : nullptr,
                    update.value ? &*update.value : nullptr, update.gap) {}
  Publication(const Publication&) = delete;
  Publication& operator=(const Publication&) = delete;
  ~Publication();

  // It waits for any lossless watch that this fills, until that has been still for its node's
  // `call_timeout`.
  void SendTo(std::span<const std::shared_ptr<Watch>> watches);

 private:
  friend Watch;
  struct Encoded {
    const calls::WireMessage* message = nullptr;
    proto::Payload payload;
    Entry::Form form = Entry::Form::kUpdate;
  };

  Readers readers() const override { return ReadersAmong(watches_); }
  Entry EntryFor(const Watch& watch);
  void Encode(const Type* type, const void* value, Encoded& into);

  const std::string_view key_;
  const Type* const type_;
  const void* const value_;
  const bool gap_;
  bool last_ = false;
  std::span<const std::shared_ptr<Watch>> watches_;
  Encoded typed_;
  Encoded boxed_;
};

// Thread-safe.
class Watch : public std::enable_shared_from_this<Watch> {
 public:
  // Call from a method that is serving a remote call, whose second argument is `sink`. Its caller
  // is charged. Throws kOverloaded, or kBadArguments if the sink could not take a `declared`.
  static std::shared_ptr<Watch> To(const Ref& sink, std::string key,
                                   const Type& declared = TypeOf<Value>());
  // An object that keeps the watch going, and keeps `registration` and `source`, while it is held.
  static Ref Subscription(std::shared_ptr<Watch> watch, Handle registration, Ref source,
                          bool allows_lossless = false);
  // Adds the selectors of those objects.
  static void DeclareBuiltins();

  void Send(const Update& update);
  // Does nothing if there has been an update. Returns whether it sent this one.
  bool SendIfFirst(const Type& type, const void* value, bool gap);
  std::uint64_t updates() const { return feed_->pushed(); }
  Readers readers() const { return feed_->readers(); }
  // Larger for a later watch.
  std::uint64_t serial() const { return serial_; }

 private:
  friend Publication;
  enum class Takes : std::uint8_t {
    kReleasedForm,  // Values, one batch at a time, with no last gap.
    kValues,
    kTypes,
  };

  static std::uint64_t NextSerial();
  void OnFailure(const Error& error, const Batch& emptied);
  void Finish();

  const std::uint64_t serial_ = NextSerial();
  std::string key_;
  Takes takes_ = Takes::kReleasedForm;
  std::shared_ptr<Feed> feed_;
  Handle charge_;
  Handle listing_;
  std::atomic<Clock::time_point> last_published_{};  // Kept for the first of several watches.
  std::atomic<bool> finished_{false};
};

}  // namespace objwire::feeds
