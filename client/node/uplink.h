// A node's connection to its broker, made again whenever it is lost.
#pragma once

#include <optional>

#include "objwire/client/io/backoff.h"
#include "objwire/client/io/network.h"
#include "objwire/client/io/tls.h"
#include "objwire/client/session/session.h"

namespace objwire::nodes {

class Core;

// A broker also has one for each broker of its cluster that it dials.
class Uplink : public std::enable_shared_from_this<Uplink> {
 public:
  // They run on the I/O thread. Only `opened` must be set.
  struct Events {
    std::function<void(session::Session&)> opening;  // Before any other thread can use it.
    std::function<void(session::Session&)> opened;
    std::function<void()> lost;  // A connection that has been open.
    std::function<void(const wire::Introduce&, io::Descriptor)> introduced;
  };

  // Of `options` it takes the credentials. Throws kMisuse if a tls:// address lacks usable
  // certificates.
  Uplink(Core& core, std::vector<io::Address> addresses, NodeOptions options, Events events);

  // Any thread. The broker's root object. With no connection it tries every address now, and if
  // none answers, throws the first error that trying again cannot mend, or else the first error.
  Ref Root();
  // The same for `done`, which must not block. It runs now, or on the I/O thread.
  void WithRoot(std::function<void(Result<Ref>)> done);

  // Any thread. Nil while there is no connection.
  Ref RootIfConnected();
  // Any thread. Why the last round of attempts failed, if it did.
  std::optional<Error> failure();
  std::size_t address_count() const { return addresses_.size(); }

  // Whether a failure to reach the broker could mend by itself.
  static bool IsTransient(const Error& error);

  // For the I/O thread, like all that is private.
  void BeginRound();
  void Close();

 private:
  void Dial(std::size_t index);
  void Opened(session::Session& session);
  void Failed(std::size_t index, const Error& error);
  void Lost(session::Session& session, const Error& reason);
  void EndRound(Ref root, std::optional<Error> failure);
  void RetryLater();
  // Runs `step` on the I/O thread, keeping this and the node alive until then.
  void Later(std::function<void()> step, Clock::duration delay = {});

  Core& core_;
  const std::vector<io::Address> addresses_;
  std::size_t first_ = 0;  // Where a round starts: after the address that was last lost.
  const NodeOptions options_;
  const Events events_;
  std::optional<io::TlsContext> tls_;

  bool trying_ = false;
  bool retry_planned_ = false;

  Clock::time_point connected_at_;
  std::optional<Error> round_failure_;
  std::function<void()> cancel_dial_;
  io::Backoff backoff_;

  std::atomic<bool> closed_{false};

  io::Mutex mutex_;
  // For the end of the present round.
  std::vector<std::function<void(Result<Ref>)>> waiting_ OBJWIRE_GUARDED_BY(mutex_);
  Ref root_ OBJWIRE_GUARDED_BY(mutex_);
  std::optional<Error> failure_ OBJWIRE_GUARDED_BY(mutex_);
};

// Repeats `attempt` while the broker, or a name, is absent, or it fails with `also`. At the
// thread's deadline it throws kUnreachable if the broker was, and otherwise kDeadline.
void UntilBrokerAnswers(calls::NodeContext& context, const std::function<void()>& attempt,
                        std::optional<Code> also = {});

}  // namespace objwire::nodes
