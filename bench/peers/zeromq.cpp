// ZeroMQ, from a DEALER to a ROUTER, for `sync` and `window`. A request is two raw numbers, so
// nothing is encoded or dispatched.
#include <zmq.h>

#include <array>

#include "bench.h"

using bench::require;

namespace {

using Operands = std::array<int64_t, 2>;

template <class T>
void put(void* socket, const T& value) {
  require(zmq_send(socket, &value, sizeof value, 0) == sizeof value, "zmq_send");
}

template <class T>
T get(void* socket) {
  T value;
  require(zmq_recv(socket, &value, sizeof value, 0) == sizeof value, "zmq_recv");
  return value;
}

[[noreturn]] void serve(const bench::Args& args, void* socket) {
  const std::string endpoint = args.tcp ? "tcp://127.0.0.1:*" : "ipc://" + args.address;
  require(zmq_bind(socket, endpoint.c_str()) == 0, "zmq_bind");
  std::array<char, 256> bound{};
  size_t length = bound.size();
  zmq_getsockopt(socket, ZMQ_LAST_ENDPOINT, bound.data(), &length);
  bench::ready(bound.data());
  zmq_msg_t route;
  zmq_msg_init(&route);
  for (;;) {
    require(zmq_msg_recv(&route, socket, 0) >= 0, "zmq_msg_recv");
    const auto [a, b] = get<Operands>(socket);
    require(zmq_msg_send(&route, socket, ZMQ_SNDMORE) >= 0, "zmq_msg_send");
    put(socket, a + b);
  }
}

}  // namespace

int main(int argc, char** argv) {
  const bench::Args args(argc, argv);
  require(args.adds(), "no such workload");
  void* const socket = zmq_socket(zmq_ctx_new(), args.server ? ZMQ_ROUTER : ZMQ_DEALER);
  if (args.server) serve(args, socket);
  require(zmq_connect(socket, args.address.c_str()) == 0, "zmq_connect");
  bench::addInOrder(
      args, [socket](int64_t a, int64_t b) { put(socket, Operands{a, b}); },
      [socket] { return get<int64_t>(socket); });
}
