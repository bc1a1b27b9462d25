// The transport over a Unix or TCP socket.
#pragma once

#include "objwire/client/io/asio.h"
#include "objwire/client/io/descriptor_passing.h"
#include "objwire/client/io/reactor.h"
#include "objwire/client/io/transport.h"

namespace objwire::io {

// Its Write may also be called by several threads at once, as RingTransport does to wake its peer.
class SocketTransport final : public Transport, private PolledSocket {
 public:
  // `reactor` is that of `scheduler`, which must outlive this.
  SocketTransport(Scheduler& scheduler, Reactor& reactor, Descriptor socket,
                  bool takes_descriptors);

  void Start(TransportReceiver& receiver, std::weak_ptr<void> owner) override;
  Written Write(Pieces pieces) override;
  std::size_t BytesUnderWay() const override;
  void SetReading(bool reading) override;
  void Close() override;
  bool SendDescriptor(Descriptor descriptor, IfRefused if_refused) override {
    return passing_.Queue(std::move(descriptor), if_refused);
  }
  Descriptor TakeDescriptor() override { return passing_.Take(); }
  void StartTakingDescriptors() override { takes_descriptors_ = true; }
  bool SendMemory(int descriptor) override { return SendWithByte(number_, descriptor, 0) > 0; }
  Descriptor TakeMemory() override;

 private:
  bool Poll() override;
  void AwaitInput();
  void AwaitSpace();

  Scheduler& scheduler_;
  Reactor& reactor_;
  std::weak_ptr<void> owner_;
  DescriptorPassing passing_;

  // The I/O thread's.
  Socket socket_;
  TransportReceiver* receiver_ = nullptr;  // Null before Start and after Close.
  bool reading_ = true;
  bool awaiting_input_ = false;
  bool takes_descriptors_;

  std::atomic<bool> awaiting_space_{false};
  const int number_;  // Of the descriptor, for other threads than the I/O thread.
};

}  // namespace objwire::io
