// What is behind a Node, and behind a broker: its parts, and how they start and close.
#pragma once

#include <memory>

#include "objwire/client/calls/permission.h"
#include "objwire/client/node/acceptor.h"
#include "objwire/client/node/emitter.h"
#include "objwire/client/node/finder.h"
#include "objwire/client/node/name_waiters.h"
#include "objwire/client/node/neighbours.h"
#include "objwire/client/node/publisher.h"
#include "objwire/client/node/resolver.h"
#include "objwire/client/node/session_set.h"
#include "objwire/client/node/uplink.h"

namespace objwire::nodes {

Error NodeClosed();

// Thread-safe, once Connect or Listen has returned. It must be closed before it is let go.
class Core : public std::enable_shared_from_this<Core> {
 public:
  static std::shared_ptr<Core> Start(NodeOptions options);
  explicit Core(NodeOptions options);
  // Throws kGone if it is no more.
  static std::shared_ptr<Core> Alive(const std::weak_ptr<Core>& weak);
  // Closes this when it goes.
  Node MakeNode() { return Node(shared_from_this()); }

  // Before it listens. `root` is the directory, for this node too.
  void ActAsBroker(Ref root, const calls::Permissions& permissions);
  void Connect(std::vector<io::Address> addresses);
  // Lets in those whom the acceptor's gate admits.
  void Listen();
  // As Node::Close.
  void Close();
  // Waits for the one-way calls, updates and stream items so far to arrive, for as long as data
  // keeps moving. If it gives up, it logs a warning and returns false.
  bool FinishOnewayCalls();

  calls::NodeContext& context() const { return *context_; }
  SessionSet& sessions() { return sessions_; }
  Acceptor& acceptor() { return acceptor_; }
  Neighbours& neighbours() { return neighbours_; }
  Publisher& publisher() { return publisher_; }
  Finder& finder() { return finder_; }
  const std::shared_ptr<Resolver>& resolver() const { return resolver_; }
  NameWaiters& name_waiters() const { return *name_waiters_; }
  Emitter& emitter() { return emitter_; }
  // Null unless it was told to connect.
  Uplink* uplink() const { return uplink_.get(); }
  bool has_broker() const { return uplink_ != nullptr || context_->membrane().is_broker(); }
  // The root object of the broker, connecting if need be; or of this node if it has none.
  Ref Directory();
  // The same for `done`, which must not block. It runs now, or on the I/O thread.
  void WithDirectory(std::function<void(Result<Ref>)> done);
  // Nil unless there is a broker, and a connection to it.
  Ref DirectoryIfConnected();

  // On the first scheduler's I/O thread. It waits, so it is not for an I/O thread itself.
  void RunOnIoThread(const std::function<void()>& function);

 private:
  void SetRoot(Ref root, const calls::Permissions& permissions);
  void Shutdown();
  void EndSessions(Clock::time_point deadline);
  // Until `done` holds for every session that has not ended. False at the deadline.
  bool AwaitSessions(io::Deadline deadline, bool (*done)(const session::SessionStats&));

  const std::shared_ptr<calls::NodeContext> context_;
  SessionSet sessions_{*context_};
  Acceptor acceptor_{*this};
  Neighbours neighbours_{*this};
  Publisher publisher_{*this};
  Finder finder_{*this};
  Emitter emitter_{*this};
  std::shared_ptr<Resolver> resolver_;
  const std::shared_ptr<NameWaiters> name_waiters_ = std::make_shared<NameWaiters>(*context_);
  std::shared_ptr<Uplink> uplink_;
  Ref own_directory_;  // A proxy for the root: calls to it take its turn, as this node's.

  std::atomic<bool> close_begun_{false};
  std::atomic<const io::Thread*> closer_{nullptr};  // The thread that is in Shutdown.
  std::atomic<bool> shut_down_{false};
  io::Signal progress_;  // Of Shutdown, and of RunOnIoThread.
};

}  // namespace objwire::nodes
