// Serves /metrics and /health over HTTP.
#pragma once

#include <memory>
#include <thread>

#include "objwire/broker/broker.h"

namespace httplib {
class Server;
}

namespace objwire::broker {

class MetricsServer {
 public:
  // `address` is "host:port". Throws kUnreachable if it cannot listen there.
  MetricsServer(const Broker& broker, const std::string& address);
  ~MetricsServer();

  // With the port that was chosen.
  const std::string& url() const { return url_; }

 private:
  const std::unique_ptr<httplib::Server> server_;
  std::string url_;
  std::atomic<bool> finished_{false};
  std::thread thread_;
};

}  // namespace objwire::broker
