// iceoryx 2.0, for `sync`. Both ends poll and never sleep, and iox-roudi must be running.
//   iceoryx-spin         its client and server
//   iceoryx-pubsub-spin  a topic for requests and one for replies
#include <iceoryx_posh/popo/client.hpp>
#include <iceoryx_posh/popo/publisher.hpp>
#include <iceoryx_posh/popo/server.hpp>
#include <iceoryx_posh/popo/subscriber.hpp>
#include <iceoryx_posh/runtime/posh_runtime.hpp>

#include "bench.h"

namespace {

namespace popo = iox::popo;
using bench::require;

struct Operands {
  int64_t a, b;
};

const iox::capro::ServiceDescription kRequests{"bench", "add", "requests"};
const iox::capro::ServiceDescription kReplies{"bench", "add", "replies"};

template <class Expected>
auto valueOf(Expected&& expected) {
  require(!expected.has_error(), "iceoryx has no memory to lend");
  return std::move(expected.value());
}

template <class Port>
auto poll(Port& port) {
  for (;;)
    if (auto next = port.take(); !next.has_error()) return std::move(next.value());
}

[[noreturn]] void runServer() {
  popo::Server<Operands, int64_t> server(kRequests);
  bench::ready("roudi");
  for (;;) {
    const auto request = poll(server);
    require(!valueOf(server.loan(request, request->a + request->b)).send().has_error(), "send");
  }
}

[[noreturn]] void runClient(const bench::Args& args) {
  popo::Client<Operands, int64_t> client(kRequests);
  while (client.getConnectionState() != iox::ConnectionState::CONNECTED) usleep(1000);
  bench::addInOrder(
      args,
      [&](int64_t a, int64_t b) {
        require(!valueOf(client.loan(Operands{a, b})).send().has_error(), "send");
      },
      [&] { return *poll(client); });
}

[[noreturn]] void answerTopic() {
  popo::Subscriber<Operands> requests(kRequests);
  popo::Publisher<int64_t> replies(kReplies);
  bench::ready("roudi");
  for (;;) {
    const auto request = poll(requests);
    valueOf(replies.loan(request->a + request->b)).publish();
  }
}

[[noreturn]] void askTopic(const bench::Args& args) {
  popo::Subscriber<int64_t> replies(kReplies);
  popo::Publisher<Operands> requests(kRequests);
  while (!requests.hasSubscribers()) usleep(1000);
  bench::addInOrder(
      args, [&](int64_t a, int64_t b) { valueOf(requests.loan(Operands{a, b})).publish(); },
      [&] { return *poll(replies); });
}

}  // namespace

int main(int argc, char** argv) {
  const bench::Args args(argc, argv);
  require(args.workload == "sync", "no such workload");
  args.server ? iox::runtime::PoshRuntime::initRuntime("server")
              : iox::runtime::PoshRuntime::initRuntime("client");
  if (args.peer == "iceoryx-pubsub-spin") args.server ? answerTopic() : askTopic(args);
  args.server ? runServer() : runClient(args);
}
