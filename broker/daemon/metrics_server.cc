#include "objwire/broker/daemon/metrics_server.h"

#include <httplib.h>

namespace objwire::broker {

MetricsServer::MetricsServer(const Broker& broker, const std::string& address)
    : server_(std::make_unique<httplib::Server>()) {
  server_->new_task_queue = [] { return new httplib::ThreadPool(4); };
  server_->set_keep_alive_max_count(1);
  server_->set_keep_alive_timeout(1);
  server_->set_read_timeout(1);
  server_->set_write_timeout(1);
  server_->set_payload_max_length(1024);
  server_->set_socket_options([](int socket) {
    const int on = 1;  // The library's default would also share the port with another process.
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  });
  server_->Get("/metrics", [&broker](const httplib::Request& /*request*/, httplib::Response& out) {
    out.set_content(broker.Metrics(), "text/plain; version=0.0.4");
  });
  server_->Get("/health", [&broker](const httplib::Request& /*request*/, httplib::Response& out) {
    const std::optional<std::string> trouble = broker.Trouble();
    out.status = trouble ? 503 : 200;
    out.set_content(trouble.value_or("ok") + "\n", "text/plain");
  });

  io::Address bound = io::Address::Parse("tcp://" + address);
  const int port = bound.port == 0 ? server_->bind_to_any_port(bound.place)
                   : server_->bind_to_port(bound.place, bound.port) ? bound.port
                                                                    : -1;
  if (port < 0) throw Error(Code::kUnreachable, "cannot listen for metrics on " + address);
  bound.port = port;
  url_ = "http" + bound.ToString().substr(3);
  thread_ = std::thread([this] {
    server_->listen_after_bind();
    finished_ = true;
  });
  while (!server_->is_running() && !finished_)
    std::this_thread::yield();  // Or stop() would miss it.
}

MetricsServer::~MetricsServer() {
  server_->stop();
  thread_.join();
}

}  // namespace objwire::broker
