// The parts of a Link that need Asio's headers.
#pragma once

#include "objwire/client/io/asio.h"
#include "objwire/client/session/link.h"

namespace objwire::session {

struct Link::Waits {
  Waits(asio::io_context& io, io::Descriptor descriptor)
      : socket(io, std::move(descriptor)), timer(io) {}

  io::Socket socket;
  asio::steady_timer timer;
};

}  // namespace objwire::session
