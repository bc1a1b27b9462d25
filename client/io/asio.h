// The parts of Asio that the library uses.
#pragma once

#include <utility>  // Asio 1.22 needs this first.

#include <asio/generic/stream_protocol.hpp>
#include <asio/io_context.hpp>
#include <asio/post.hpp>
#include <asio/steady_timer.hpp>

#include "objwire/client/io/process.h"

namespace objwire::io {

// A non-blocking Asio socket over a Descriptor. Asio's own way to open one lacks close-on-exec.
class Socket : public asio::generic::stream_protocol::socket {
 public:
  Socket(asio::io_context& io, Descriptor descriptor)
      : basic_stream_socket(io), descriptor_(std::move(descriptor)) {
    assign({AF_UNSPEC, 0}, descriptor_.get());
    non_blocking(true);
  }
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;
  ~Socket() { Release(); }

  // Cancels what is waiting on it, and gives the descriptor back.
  Descriptor Release() {
    asio::error_code ignored;
    if (is_open()) release(ignored);
    return std::move(descriptor_);
  }

 private:
  Descriptor descriptor_;
};

}  // namespace objwire::io
