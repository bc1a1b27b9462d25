// Blocking sockets with which a test plays a faulty peer or network, on loopback.
#pragma once

#include <atomic>
#include <string>
#include <thread>

#include "objwire/client/io/process.h"

namespace objwire::testing {

class RawSocket {
 public:
  // `address` is one that a node or broker of the test printed.
  static RawSocket Connect(const std::string& address);
  // On a free port. It accepts nothing until asked, though the kernel completes connections.
  static RawSocket Listen();

  std::string address() const;
  int descriptor() const { return socket_.get(); }
  RawSocket Accept() const;
  void Write(std::string_view bytes) const;
  // Empty once the peer has closed.
  std::string ReadSome() const;
  std::string ReadToEnd() const;

 private:
  explicit RawSocket(int descriptor);

  io::Descriptor socket_;
};

// Passes TCP connections on to `target` until it is told to fail.
class FaultyRelay {
 public:
  explicit FaultyRelay(std::string target);

  std::string address() const { return listener_.address(); }
  // Drops every byte from now on, and closes nothing.
  void Swallow(bool on) { swallowing_ = on; }
  // Passes on about so many bytes a second from now on.
  void LimitRate(std::size_t bytes) { rate_ = bytes; }
  // Closes the present connections, and returns once that is done.
  void Cut();
  // The same, and the connections that follow are not swallowed.
  void CutAndMend() { mending_ = true, Cut(); }

 private:
  void Run(const std::stop_token& stop);

  const std::string target_;
  const RawSocket listener_ = RawSocket::Listen();
  std::atomic<bool> swallowing_ = false;
  std::atomic<bool> mending_{false};
  std::atomic<bool> cutting_ = false;
  std::atomic<std::size_t> rate_ = SIZE_MAX;
  std::jthread thread_;
};

}  // namespace objwire::testing
