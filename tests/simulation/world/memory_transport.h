// The transport of a World: bytes wait in memory, and arrive in pieces of any size.
#pragma once

#include <deque>
#include <string>

#include "objwire/client/io/transport.h"
#include "objwire/tests/simulation/world/simulated_scheduler.h"

namespace objwire::simulation {

// One direction of a connection.
struct Pipe {
  std::size_t size() const { return bytes.size() - read; }

  std::size_t capacity = 0;
  std::string bytes;
  std::size_t read = 0;  // Of `bytes`.
  std::deque<io::Descriptor> descriptors;
  bool closed = false;  // What is in it can still be read, but what is written is lost.
};

class MemoryTransport final : public io::Transport, private Source {
 public:
  MemoryTransport(World& world, SimulatedScheduler& scheduler, std::shared_ptr<Pipe> in,
                  std::shared_ptr<Pipe> out)
      : world_(world), scheduler_(scheduler), in_(std::move(in)), out_(std::move(out)) {}
  ~MemoryTransport() override { Close(); }

  void Start(io::TransportReceiver& receiver, std::weak_ptr<void> owner) override;
  Written Write(io::Pieces pieces) override;
  std::size_t BytesUnderWay() const override { return out_->size(); }
  void SetReading(bool reading) override { reading_ = reading; }
  void Close() override;
  bool SendDescriptor(io::Descriptor descriptor, io::IfRefused if_refused) override;
  io::Descriptor TakeDescriptor() override;

 private:
  bool readable() const { return reading_ && (in_->size() != 0 || in_->closed); }
  bool writable() const { return was_full_ && (out_->size() < out_->capacity || out_->closed); }
  bool ready() const override { return readable() || writable(); }
  void Step() override;
  void Read();

  World& world_;
  SimulatedScheduler& scheduler_;
  const std::shared_ptr<Pipe> in_;
  const std::shared_ptr<Pipe> out_;
  io::TransportReceiver* receiver_ = nullptr;
  std::weak_ptr<void> owner_;
  bool reading_ = true;
  bool was_full_ = false;
};

}  // namespace objwire::simulation
