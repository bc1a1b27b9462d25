// ZeroMQ: DEALER to ROUTER for calls, PUB to SUB for `pub`. Raw bytes, with no method dispatch.
// Large payloads are handed over without a copy (zmq_msg_init_data).
#include <zmq.h>

#include "payloads.h"

using namespace bench;

namespace {

void* open(int type) {
  static void* const context = zmq_ctx_new();
  void* socket = zmq_socket(context, type);
  const int unlimited = 0;  // the workloads bound what is in flight
  zmq_setsockopt(socket, ZMQ_SNDHWM, &unlimited, sizeof unlimited);
  zmq_setsockopt(socket, ZMQ_RCVHWM, &unlimited, sizeof unlimited);
  return socket;
}

std::string listen(void* socket, const Args& args) {
  const std::string wanted = args.tcp ? "tcp://127.0.0.1:*" : "ipc://" + args.address;
  require(zmq_bind(socket, wanted.c_str()) == 0, "bind");
  char address[256];
  size_t size = sizeof address;
  zmq_getsockopt(socket, ZMQ_LAST_ENDPOINT, address, &size);
  return address;
}

struct Message {
  Message() { zmq_msg_init(&raw); }
  ~Message() { zmq_msg_close(&raw); }
  void receive(void* socket) { require(zmq_msg_recv(&raw, socket, 0) >= 0, "receive"); }
  void send(void* socket, int flags = 0) {
    require(zmq_msg_send(&raw, socket, flags) >= 0, "send");
  }
  void* data() { return zmq_msg_data(&raw); }
  size_t size() { return zmq_msg_size(&raw); }
  template <class T>
  T word(int index = 0) {
    T value;
    std::memcpy(&value, static_cast<char*>(data()) + index * sizeof value, sizeof value);
    return value;
  }
  zmq_msg_t raw;
};

void sendBytes(void* socket, void* data, size_t size) {
  if (size <= 1024) return require(zmq_send(socket, data, size, 0) >= 0, "send");
  Message message;
  zmq_msg_init_data(&message.raw, data, size, [](void*, void*) {}, nullptr);
  message.send(socket);
}

[[noreturn]] void publish(const Args& args) {
  Fanout fanout(args);
  if (fanout.subscriber()) {
    void* socket = open(ZMQ_SUB);
    zmq_setsockopt(socket, ZMQ_SUBSCRIBE, "", 0);
    require(zmq_connect(socket, fanout.address()) == 0, "connect");
    fanout.subscribed();
    for (Message message;;)
      message.receive(socket), fanout.received(message.data(), message.size());
  }
  void* socket = open(ZMQ_PUB);
  fanout.announce(listen(socket, args));
  constexpr size_t kBuffers = 9;  // more than can be in flight, where they are not copied
  std::vector<char> buffers(kBuffers * fanout.size);
  fanout.loop([&](uint64_t n) {
    char* buffer = &buffers[n % kBuffers * fanout.size];
    fill(buffer, fanout.size, n);
    sendBytes(socket, buffer, fanout.size);
  });
}

[[noreturn]] void serve(const Args& args) {
  void* socket = open(ZMQ_ROUTER);
  ready(listen(socket, args));
  const bool echoes = is(args, "echo"), adds = args.adds();
  for (Message sender, request;;) {
    sender.receive(socket);
    request.receive(socket);
    sender.send(socket, ZMQ_SNDMORE);
    if (echoes) {
      request.send(socket);
      continue;
    }
    uint64_t answer = adds ? request.word<int64_t>(0) + request.word<int64_t>(1)
                           : sum(request.data(), request.size());
    sendBytes(socket, &answer, sizeof answer);
  }
}

[[noreturn]] void call(const Args& args) {
  void* socket = open(ZMQ_DEALER);
  require(zmq_connect(socket, args.address.c_str()) == 0, "connect");
  SizedBlob blob(payloadBytes(args));
  const size_t size = blob.bytes.size();
  Message reply;
  Meter meter(args);
  if (is(args, "echo")) {
    meter.loop([&](int64_t n) {
      sendBytes(socket, blob.stamp(n), size);
      reply.receive(socket);
      blob.check(reply.data(), reply.size());
    });
  }
  if (is(args, "frame")) {
    meter.loop([&](int64_t n) {
      fill(blob.bytes.data(), size, n);
      sendBytes(socket, blob.bytes.data(), size);
      reply.receive(socket);
      checkFrame(n, size, reply.word<uint64_t>());
    });
  }
  const int window = args.inFlight();
  int64_t began[kWindow];
  for (int64_t sent = 0, answered = 0, time = now();; ++answered) {
    for (; sent - answered < window; ++sent) {
      began[sent % kWindow] = time;
      int64_t operands[] = {lhs(sent), rhs(sent)};
      sendBytes(socket, operands, sizeof operands);
    }
    reply.receive(socket);
    checkSum(answered, reply.word<int64_t>());
    meter.done(began[answered % kWindow], time = now());
  }
}

}  // namespace

int main(int argc, char** argv) {
  const Args args(argc, argv);
  if (is(args, "pub")) publish(args);
  args.server ? serve(args) : call(args);
}
