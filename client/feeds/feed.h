// The sending end of a watch or a stream: a backlog, and the credit that lets it leave.
#pragma once

#include <list>
#include <memory>

#include "objwire/client/calls/node_context.h"
#include "objwire/client/feeds/backlog.h"
#include "objwire/client/update.h"

namespace objwire::feeds {

// Sends batches to one sink, in order. Each is a one-way call, whose answer gives its credit back.
// A batch leaves at once unless others have just left; then it gathers entries for a moment.
// Thread-safe.
class Feed : public std::enable_shared_from_this<Feed> {
 public:
  struct Limit {
    std::size_t count;
    std::size_t bytes;
  };
  // On what waits. Past it a watch drops, or its publisher waits, as a stream's writer does.
  static constexpr Limit kOfWatch{65536, std::size_t{32} << 20};
  static constexpr Limit kOfStream{4096, std::size_t{1} << 20};
  // What all of one peer's feeds may have waiting. Past it, none of them grows.
  static constexpr std::size_t kMostBytesOfPeer = 8 * kOfWatch.bytes;
  // For one feed, and for all on one connection. The second leaves most of that connection's own
  // limit to other calls, however many readers have stopped.
  static constexpr std::size_t kMostCredit = std::size_t{16} << 20;
  static constexpr std::size_t kMostCreditOfConnection = 4 * kMostCredit;

  // Whoever fills the feed. These are called with no lock, on any thread, and must not block.
  struct Events {
    // A batch did not arrive, though the sink is still there.
    std::function<void(const Error&, const Batch& emptied)> failed;
    std::function<void()> moved;  // A batch has been taken.
  };
  // For a reader in this process. Dropping the handle says that it has taken the batch.
  using LocalSink = std::function<void(Batch, Handle)>;

  Feed(Limit limit, Delivery delivery, Events events)
      : limit_(limit), events_(std::move(events)), delivery_(delivery) {}
  Feed(const Feed&) = delete;
  Feed& operator=(const Feed&) = delete;
  ~Feed();

  // One of these, once. Until then entries only wait. With `one_at_a_time` there is one batch in
  // flight, for a sink that could not tell if another were lost.
  void Attach(calls::NodeContext& node, Ref sink, std::shared_ptr<access::Account> payer,
              bool one_at_a_time);
  void Attach(LocalSink sink);
  void SetDelivery(Delivery delivery);

  // Never waits. Returns false if it is lossless and now full, so that the caller should. With
  // `more_follow` it gathers, even if it could send at once.
  bool Push(const Entry& entry, bool more_follow = false);
  // Does nothing if any entry has been pushed. Returns how many had.
  std::uint64_t PushIfFirst(const Entry& entry);
  std::uint64_t pushed() const;
  // False if none is waiting to have it.
  bool MarkGap();
  bool HasRoom() const;
  // False on a stop, or if no batch is taken for as long as `patience`.
  bool WaitForRoom(std::optional<Clock::duration> patience, const std::stop_token& stop);
  // Until its backlog is next empty, a lossless feed drops as others do.
  void GiveUpWaiting();

  // Sends all that waits, whatever the credit.
  void SendAll();
  // The same, and waits until it has been sent. Returns the sink if any batch is unanswered.
  Ref Flush();
  void DropBacklog();
  // Drops what waits, sends no more, and lets go of the sink.
  void Stop();

  // The reader, if it can map this process's memory.
  Readers readers() const;
  // Null before Attach, and for a local sink.
  std::shared_ptr<calls::NodeContext> node() const;

 private:
  bool Add(const Entry& entry, bool more_follow) OBJWIRE_REQUIRES(mutex_);
  bool IsFull() const OBJWIRE_REQUIRES(mutex_);
  bool HasCredit() const OBJWIRE_REQUIRES(mutex_);
  bool IsDue() const OBJWIRE_REQUIRES(mutex_);
  void Recharge() OBJWIRE_REQUIRES(mutex_);
  // Sends what is due, unless another thread is at it. It releases the mutex meanwhile.
  void SendDue() OBJWIRE_REQUIRES(mutex_);
  void Send(Batch batch, const Ref& sink);
  void OnAnswer(std::size_t cost, const Error* failure, const Batch& emptied);
  void OnGathered();

  const Limit limit_;
  const Events events_;
  io::Signal changed_;  // There may be room, or the sending has ended.

  // These are set by Attach, under the mutex, before anything is sent.
  std::shared_ptr<calls::NodeContext> node_;
  std::shared_ptr<calls::Connection> connection_;  // The sink's, if it has one.
  std::shared_ptr<access::Account> payer_;
  LocalSink local_sink_;
  bool one_at_a_time_ = false;

  mutable io::SpinLock mutex_;
  Ref sink_ OBJWIRE_GUARDED_BY(mutex_);
  Delivery delivery_ OBJWIRE_GUARDED_BY(mutex_);
  Backlog backlog_ OBJWIRE_GUARDED_BY(mutex_);
  std::size_t charged_bytes_ OBJWIRE_GUARDED_BY(mutex_) = 0;
  std::size_t credit_in_use_ OBJWIRE_GUARDED_BY(mutex_) = 0;
  std::size_t forced_ OBJWIRE_GUARDED_BY(mutex_) = 0;  // So many batches leave whatever the credit.
  std::uint64_t pushed_ OBJWIRE_GUARDED_BY(mutex_) = 0;
  std::uint32_t sent_ OBJWIRE_GUARDED_BY(mutex_) = 0;
  std::uint32_t answered_ OBJWIRE_GUARDED_BY(mutex_) = 0;
  Clock::time_point last_sent_ OBJWIRE_GUARDED_BY(mutex_);
  // kUntilIdle ends early if the reader catches up, and kFully does not.
  enum class Gathering : std::uint8_t { kNo, kUntilIdle, kFully, kOver };
  Gathering gathering_ OBJWIRE_GUARDED_BY(mutex_) = Gathering::kNo;
  bool attached_ OBJWIRE_GUARDED_BY(mutex_) = false;
  bool sending_ OBJWIRE_GUARDED_BY(mutex_) = false;
  bool gave_up_ OBJWIRE_GUARDED_BY(mutex_) = false;
  bool stopped_ OBJWIRE_GUARDED_BY(mutex_) = false;
};

}  // namespace objwire::feeds
