// The writing end of a stream, and the object through which its reader opens it.
#pragma once

#include "objwire/client/feeds/feed.h"
#include "objwire/client/stream.h"

namespace objwire::feeds {

// Thread-safe. The stream's object and the writer each hold it, and each tells it when it goes.
class StreamSource final : public std::enable_shared_from_this<StreamSource>, proto::Destination {
 public:
  using Producer = std::function<void(const std::shared_ptr<internal::StreamOutput>&)>;

  static void DeclareBuiltins();
  // Null unless `object` is that of a stream of this process.
  static std::shared_ptr<StreamSource> Of(const Ref& object);
  // Returns its object.
  static Ref Make(const Type& item_type, Producer producer, std::shared_ptr<StreamSource>& made);

  // For a reader in this process. Throws if it has been opened, or cannot give a `wanted`.
  void Open(const Type& wanted, Feed::LocalSink sink);
  void Cancel();

  // As StreamOutput.
  bool Add(const void* item);
  void WaitForRoom();
  void WhenRoom(Reply<void> reply);
  void End(const Error* error);
  std::stop_token stop_token() const { return stop_.get_token(); }
  Readers readers() const override { return feed_->readers(); }

 private:
  void Open(const Ref& sink);
  void Claim(const Type& wanted);
  void StartProducer(const calls::NodeContext* node);
  void Fail(const Error& error);
  void SendEnd(const Error* error);
  // From now on a write throws `reason`.
  void Stop(const Error& reason);
  void ThrowIfStopped() const;
  void OnMoved();

  const Type* item_type_ = nullptr;
  const calls::WireMessage* message_ = nullptr;
  std::shared_ptr<Feed> feed_;
  std::stop_source stop_;
  std::atomic<bool> opened_{false};
  std::atomic<bool> ended_{false};
  const std::shared_ptr<std::atomic<Clock::time_point>> last_moved_ =
      std::make_shared<std::atomic<Clock::time_point>>();

  mutable io::Mutex mutex_;
  std::optional<Error> stopped_because_ OBJWIRE_GUARDED_BY(mutex_);
  Producer producer_ OBJWIRE_GUARDED_BY(mutex_);
  std::vector<Reply<void>> waiting_ OBJWIRE_GUARDED_BY(mutex_);
  std::vector<Handle> while_open_ OBJWIRE_GUARDED_BY(mutex_);
};

}  // namespace objwire::feeds
