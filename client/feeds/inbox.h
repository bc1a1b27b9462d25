// The receiving end of a feed: the batches that have come, and have yet to be taken.
#pragma once

#include <list>
#include <memory>
#include <optional>

#include "objwire/client/calls/call.h"

namespace objwire::feeds {

// A batch is decoded by whoever takes it, and its sender gets its credit back when it is dropped.
// Thread-safe, with one taker at a time.
class Inbox : public std::enable_shared_from_this<Inbox> {
 public:
  struct Arrival {
    const calls::WireMessage* message = nullptr;
    calls::Call* call = nullptr;  // Null if it came from this process with no node.
    Handle answer;                // Keeps those two alive.
    proto::Payload payload;
  };

  // `node` is null if nothing will come through a sink.
  explicit Inbox(std::shared_ptr<calls::NodeContext> node) : node_(std::move(node)) {}

  // The object that batches are sent to; once. When the last holder lets go of it, the inbox ends.
  Ref MakeSink();
  // False if it has ended.
  bool Add(Arrival& arrival);
  // Nothing more is added. What is there can still be taken. Only the first reason counts.
  void End(Error reason);
  // Ends it, drops what is there, and tells the sender.
  void Close(Error reason);
  // Ends it, and answers what is there though that has not been taken.
  void AnswerAll(Error reason);

  // Empty if there is none. `end` is then set if none will come.
  std::optional<Arrival> Take(std::optional<Error>& end);
  // Until Take would give something. False at the deadline, or on a stop.
  bool Wait(io::Deadline deadline, const std::stop_token& stop);
  // Runs `ready` once Take would give something: as the program's work if there is a node, and
  // otherwise on the thread that causes that, which may be this one.
  void WhenReady(std::function<void()> ready);
  bool ready() const;

  const std::shared_ptr<calls::NodeContext>& node() const { return node_; }

 private:
  void Announce();

  const std::shared_ptr<calls::NodeContext> node_;
  io::Signal changed_;
  mutable io::Mutex mutex_;
  Weak sink_ OBJWIRE_GUARDED_BY(mutex_);
  std::list<Arrival> arrivals_ OBJWIRE_GUARDED_BY(mutex_);
  std::optional<Error> end_ OBJWIRE_GUARDED_BY(mutex_);
  std::function<void()> when_ready_ OBJWIRE_GUARDED_BY(mutex_);
};

}  // namespace objwire::feeds
