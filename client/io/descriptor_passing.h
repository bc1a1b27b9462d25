// Descriptors that travel beside the bytes of a Unix socket.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "objwire/client/io/transport.h"

namespace objwire::io {

// Returns what send(2) does.
ssize_t SendWithByte(int socket, int descriptor, char byte);

// Send and Receive return what send(2) and recv(2) do. Queue and Send are thread-safe; Receive and
// Take are for one thread at a time.
class DescriptorPassing {
 public:
  // It leaves with the next Send. False if too many are waiting.
  bool Queue(Descriptor descriptor, IfRefused if_refused);
  ssize_t Send(int socket, Pieces pieces);

  ssize_t Receive(int socket, std::span<char> into);
  // The oldest that has arrived. Empty if there is none, or this process had no room for it.
  Descriptor Take();
  bool has_arrivals() const { return !incoming_.empty(); }

  // Once nothing is sent or received any more.
  void Clear();

 private:
  static constexpr std::size_t kMostWaiting = 64;

  SpinLock lock_;
  std::vector<Descriptor> outgoing_ OBJWIRE_GUARDED_BY(lock_);
  IfRefused if_refused_ OBJWIRE_GUARDED_BY(lock_) = IfRefused::kFail;
  std::atomic<bool> has_outgoing_{false};
  std::vector<Descriptor> incoming_;  // The reading thread's.
};

}  // namespace objwire::io
