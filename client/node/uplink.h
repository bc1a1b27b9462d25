// A node's connection to its broker, made again whenever it is lost.
#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>

#include "objwire/client/io/sockets.h"
#include "objwire/client/session/link.h"

namespace objwire::nodes {

class Core;

// A broker also has one for each broker of its cluster that it dials.
class Uplink : public std::enable_shared_from_this<Uplink> {
 public:
  // Of `options` it takes the credentials. `events.ended` is only for a link that has been open.
  // Throws kMisuse if a tls:// address lacks usable certificates.
  Uplink(Core& core, std::vector<io::Address> addresses, NodeOptions options,
         session::LinkEvents events);

  // Any thread. The broker's root object. With no connection it tries every address now, and if
  // none answers, throws the first error that trying again cannot mend, or else the first error.
  Ref Root();

  // Any thread. Nil while there is no connection.
  Ref RootIfConnected();
  // Any thread. Why the last round of attempts failed, if it did.
  std::optional<Error> failure();
  std::size_t address_count() const { return addresses_.size(); }

  // Whether a failure to reach the broker could mend by itself.
  static bool IsTransient(const Error& error);

  // Leader only, like all that is private.
  void BeginRound();
  void Close();

 private:
  void Dial(std::size_t index);
  void Opened(session::Link& link);
  void Failed(std::size_t index, const Error& error);
  void Lost(session::Link& link, const Error& reason);
  void EndRound(Ref root, std::optional<Error> failure);
  void RetryLater();
  // Runs `step` under the baton, keeping this and the node alive until then.
  void Later(std::function<void()> step, Clock::duration delay = {});

  Core& core_;
  const std::vector<io::Address> addresses_;
  std::size_t first_ = 0;  // Where a round starts: after the address that was last lost.
  const NodeOptions options_;
  const session::LinkEvents events_;
  std::optional<io::TlsContext> tls_;

  bool trying_ = false;
  bool retry_planned_ = false;

  Clock::time_point connected_at_;
  std::optional<Error> round_failure_;
  std::function<void()> cancel_dial_;
  io::Backoff backoff_;

  // Written by the leader, under the mutex.
  std::mutex mutex_;
  std::condition_variable round_ended_;
  Ref root_;
  std::uint64_t rounds_ = 0;
  std::optional<Error> failure_;
  bool closed_ = false;
};

// Repeats `attempt` while the broker, or a name, is absent, or it fails with `also`. At the
// thread's deadline it throws kUnreachable if the broker was, and otherwise kDeadline.
void UntilBrokerAnswers(calls::Context& context, const std::function<void()>& attempt,
                        std::optional<Code> also = {});

}  // namespace objwire::nodes
