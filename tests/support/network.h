// A broker and nodes on real sockets, for tests that run on each route from one body.
#pragma once

#include <objwire/objwire.h>

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

#include "objwire/broker/broker.h"
#include "objwire/tests/support/errors.h"
#include "objwire/tests/support/etcd.h"
#include "objwire/tests/support/process.h"

namespace objwire::testing {

using namespace std::chrono_literals;

// Far beyond what anything should take; only a failing test waits this long.
inline constexpr std::chrono::seconds kPatience{20};

// As a silence_timeout, it means that no heartbeat comes within any test. So a test fails if its
// calls would have needed one to make progress.
inline constexpr std::chrono::hours kNoHeartbeats{1};

// Waits for a condition that nothing signals.
[[nodiscard]] bool Eventually(const std::function<bool()>& condition);

class Latch {
 public:
  void Open();
  // False if it stayed shut, or `stop` came first.
  bool Wait(const std::stop_token& stop = {});

 private:
  std::mutex mutex_;
  std::condition_variable_any opened_;
  bool open_ = false;
};

// What callbacks have delivered, from any thread.
template <class T>
class Inbox {
 public:
  void Add(T item) {
    const std::lock_guard lock(mutex_);
    items_.push_back(std::move(item));
  }
  std::vector<T> items() const {
    const std::lock_guard lock(mutex_);
    return items_;
  }
  // Waits until there are at least `count`.
  std::vector<T> Await(std::size_t count) const {
    EXPECT_TRUE(Eventually([&] { return items().size() >= count; }))
        << "fewer than " << count << " came";
    return items();
  }

 private:
  mutable std::mutex mutex_;
  std::vector<T> items_;
};

// Starts a class with a name of its own.
Builder<void> FreshClass();
Ref Instance(Class cls);
// A class with `ping`, and whether a proxy answers that.
Class Pinger();
bool Answers(const Ref& proxy);

// How many lines with `part` this process's nodes and brokers have logged.
std::size_t CountLogged(std::string_view part);

// On kSharedMemory, each direct connection moves there as it opens, and a test fails if none has.
// The last two have a policy that grants everything, so their references are guarded.
enum class Route : std::uint8_t {
  kDirect,
  kSharedMemory,
  kRelayed,
  kRelayedOverTls,
  kDirectUnderPolicy,
  kAcrossBrokers
};
std::ostream& operator<<(std::ostream& out, Route route);

// A rule that grants `who` the actions on the names, for the selectors.
access::Rule Allow(const std::string& who, const std::vector<access::Action>& actions,
                   const std::string& names, const std::string& selectors = "*");

// Keeps the direct connection behind `proxy` busy until `holder` has it in shared memory.
[[nodiscard]] bool MoveToSharedMemory(const Node& holder, const Ref& proxy);

// The first frame of a client, as bytes.
std::string Hello(const std::string& token);

// A test declares what its methods refer to before its nodes, so that the nodes close first.
class Network : public ::testing::TestWithParam<Route> {
 public:
  // One object published by a node of its own, and a client's proxy for it.
  struct Pair {
    Node server;
    Node client;
    Ref object;
    Handle publication;
    Ref proxy;
  };

 protected:
  Network();
  ~Network() override;

  // From here on, a connection moves into shared memory only once it is busy, as it does for users.
  void MoveOnlyWhenBusy() { moving_at_once_.Reset(); }

  // Across brokers, the nodes that Join go to each in turn; Options is for the first.
  NodeOptions Options() const;
  NodeOptions NextOptions() const;
  bool direct() const {
    return GetParam() <= Route::kSharedMemory || GetParam() == Route::kDirectUnderPolicy;
  }
  Node Join() const { return Node::Connect(NextOptions()); }
  void StopBroker() { broker_.reset(); }
  void StartBroker(Timeout silence_timeout = kNoHeartbeats);
  // objwire-demo in a process of its own, once it has published `name`.
  std::unique_ptr<Process> StartDemo(const std::string& name = "demo", bool replica = false) const;

  Pair Serve(Class cls, std::optional<NodeOptions> server_options = {},
             std::optional<NodeOptions> client_options = {}) const;

  TemporaryFolder folder_;
  std::string unix_address_ = "unix://" + folder_.Path("broker");
  const std::string tcp_address_ = "tcp://127.0.0.1:" + std::to_string(FreePort());
  const std::string tls_address_ = "tls://127.0.0.1:" + std::to_string(FreePort());
  std::string ca_;
  std::string certificate_;
  std::optional<broker::Broker> broker_;

 private:
  broker::Settings BrokerSettings() const;

  std::optional<broker::Broker> second_broker_;
  mutable std::atomic<int> joined_ = 0;
  const std::size_t moves_before_;
  Handle moving_at_once_;
};

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name to declare.
#define ON_EVERY_ROUTE(Suite)                                                                      \
  using Suite = Network;                                                                           \
  INSTANTIATE_TEST_SUITE_P(                                                                        \
      On, Suite,                                                                                   \
      ::testing::Values(Route::kDirect, Route::kSharedMemory, Route::kRelayed,                     \
                        Route::kRelayedOverTls, Route::kDirectUnderPolicy, Route::kAcrossBrokers), \
      ::testing::PrintToStringParamName())
// For tests in which no two nodes call each other, so that nothing could move into shared memory.
#define ON_EVERY_ROUTE_TO_A_BROKER(Suite)                                        \
  using Suite = Network;                                                         \
  INSTANTIATE_TEST_SUITE_P(                                                      \
      On, Suite,                                                                 \
      ::testing::Values(Route::kDirect, Route::kRelayed, Route::kRelayedOverTls, \
                        Route::kDirectUnderPolicy, Route::kAcrossBrokers),       \
      ::testing::PrintToStringParamName())
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace objwire::testing
