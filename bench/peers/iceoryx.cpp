// Eclipse iceoryx 2.0, through iox-roudi. Payloads are written in place, in loaned shared memory.
//   iceoryx              client and server ports, sleeping on a WaitSet
//   iceoryx-spin         the same, polling
//   iceoryx-pubsub       calls as two topics, sleeping on a WaitSet
//   iceoryx-pubsub-spin  the same, polling
#include <iceoryx_hoofs/log/logmanager.hpp>
#include <iceoryx_posh/popo/untyped_client.hpp>
#include <iceoryx_posh/popo/untyped_publisher.hpp>
#include <iceoryx_posh/popo/untyped_server.hpp>
#include <iceoryx_posh/popo/untyped_subscriber.hpp>
#include <iceoryx_posh/popo/wait_set.hpp>
#include <iceoryx_posh/runtime/posh_runtime.hpp>

#include "payloads.h"

using namespace bench;
namespace popo = iox::popo;

namespace {

const iox::capro::ServiceDescription kThere{"bench", "bench", "there"},
    kBack{"bench", "bench", "back"};

void join() {
  iox::log::LogManager::GetLogManager().SetDefaultLogLevel(iox::log::LogLevel::kError,
                                                           iox::log::LogLevelOutput::kHideLogLevel);
  const std::string name = "peer" + std::to_string(getpid());
  iox::runtime::PoshRuntime::initRuntime(iox::RuntimeName_t(iox::cxx::TruncateToCapacity, name));
}

template <class Expected>
auto must(Expected result) {
  require(!result.has_error(), "iceoryx refused");
  if constexpr (requires { result.value(); }) return result.value();
}

// Takes the next message from a port.
template <class Port>
struct Inbox {
  template <class State>
  Inbox(const Args& args, Port& p, State state) : port(p), spin(variant(args, "spin")) {
    if (!spin) must(waitSet.attachState(port, state));
  }
  const void* take() {
    for (;;) {
      if (auto taken = port.take(); !taken.has_error()) return taken.value();
      if (!spin) waitSet.wait();
    }
  }
  Port& port;
  bool spin;
  popo::WaitSet<> waitSet;
};

// What the applications do at each end, whichever ports carry it.
struct Work {
  explicit Work(const Args& args)
      : echoes(is(args, "echo")),
        frames(is(args, "frame")),
        adds(args.adds()),
        size(payloadBytes(args)),
        replySize(echoes ? size : 8),
        blob(echoes ? size : 8) {}
  void ask(void* request, int64_t n) {
    auto* words = static_cast<int64_t*>(request);
    if (echoes)
      std::memcpy(request, blob.stamp(n), size);
    else if (frames)
      fill(request, size, n);
    else if (adds)
      words[0] = lhs(n), words[1] = rhs(n);
    else
      words[0] = n;
  }
  void answer(const void* request, void* reply) const {
    auto* words = static_cast<const int64_t*>(request);
    if (echoes)
      std::memcpy(reply, request, size);
    else
      *static_cast<int64_t*>(reply) = frames ? sum(request, size)
                                      : adds ? words[0] + words[1]
                                             : words[0];
  }
  void check(const void* reply, int64_t n) const {
    const int64_t word = *static_cast<const int64_t*>(reply);
    if (echoes)
      blob.check(reply, size);
    else if (frames)
      checkFrame(n, size, word);
    else if (adds)
      checkSum(n, word);
    else
      require(word == n, "wrong reply");
  }
  bool echoes, frames, adds;
  uint32_t size, replySize;
  SizedBlob blob;
};

template <class Send, class Receive>
[[noreturn]] void keepCalling(const Args& args, Send send, Receive receive) {
  usleep(300'000);  // iox-roudi connects ports every 100 ms
  Meter meter(args);
  const int window = args.inFlight();
  int64_t began[kWindow];
  for (int64_t sent = 0, answered = 0, time = now();; ++answered) {
    for (; sent - answered < window; ++sent) began[sent % kWindow] = time, send(sent);
    receive(answered);
    meter.done(began[answered % kWindow], time = now());
  }
}

[[noreturn]] void overPorts(const Args& args) {
  require(args.inFlight() <= 16, "a client port queues only 16 responses");
  Work work(args);
  if (args.server) {
    popo::UntypedServer server(kThere);
    Inbox inbox(args, server, popo::ServerState::HAS_REQUEST);
    for (ready("-");;) {
      const void* request = inbox.take();
      void* reply = must(server.loan(popo::RequestHeader::fromPayload(request), work.replySize, 8));
      work.answer(request, reply);
      must(server.send(reply));
      server.releaseRequest(request);
    }
  }
  popo::UntypedClient client(kThere);
  Inbox inbox(args, client, popo::ClientState::HAS_RESPONSE);
  keepCalling(
      args,
      [&](int64_t n) {
        void* request = must(client.loan(work.size, 8));
        work.ask(request, n);
        must(client.send(request));
      },
      [&](int64_t n) {
        const void* reply = inbox.take();
        work.check(reply, n);
        client.releaseResponse(reply);
      });
}

[[noreturn]] void overTopics(const Args& args) {
  Work work(args);
  popo::UntypedPublisher out(args.server ? kBack : kThere);
  popo::UntypedSubscriber in(args.server ? kThere : kBack);
  Inbox inbox(args, in, popo::SubscriberState::HAS_DATA);
  if (args.server) {
    for (ready("-");;) {
      const void* request = inbox.take();
      void* reply = must(out.loan(work.replySize));
      work.answer(request, reply);
      out.publish(reply);
      in.release(request);
    }
  }
  keepCalling(
      args,
      [&](int64_t n) {
        void* request = must(out.loan(work.size));
        work.ask(request, n);
        out.publish(request);
      },
      [&](int64_t n) {
        const void* reply = inbox.take();
        work.check(reply, n);
        in.release(reply);
      });
}

[[noreturn]] void publish(const Args& args) {
  Fanout fanout(args, 32);  // a subscriber's queue holds 256
  if (fanout.subscriber()) {
    join();
    popo::UntypedSubscriber in(kThere);
    Inbox inbox(args, in, popo::SubscriberState::HAS_DATA);
    for (fanout.subscribed();;) {
      const void* sample = inbox.take();
      fanout.received(sample, fanout.size);
      in.release(sample);
    }
  }
  join();
  popo::UntypedPublisher out(kThere);
  fanout.announce("-");
  fanout.loop([&](uint64_t n) {
    void* sample = must(out.loan(fanout.size));
    fill(sample, fanout.size, n);
    out.publish(sample);
  });
}

}  // namespace

int main(int argc, char** argv) {
  const Args args(argc, argv);
  if (is(args, "pub")) publish(args);
  join();
  variant(args, "pubsub") ? overTopics(args) : overPorts(args);
}
