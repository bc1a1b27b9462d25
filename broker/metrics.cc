// A broker's metrics. No label holds text from a peer, so their number is fixed.
#include <sstream>

#include "objwire/broker/broker.h"
#include "objwire/broker/parts.h"
#include "objwire/client/io/log.h"

namespace objwire::broker {

std::string Broker::Metrics() const {
  std::ostringstream out;
  const auto head = [&out](std::string_view name, const char* help) {
    out << "# HELP objwire_" << name << ' ' << help << "\n# TYPE objwire_" << name
        << (name.ends_with("_total") ? " counter\n" : " gauge\n");
  };
  const auto one = [&](const char* name, const char* help, std::uint64_t value) {
    head(name, help);
    out << "objwire_" << name << ' ' << value << '\n';
  };
  const auto by_code = [&](const char* name, const char* help,
                           const calls::Counters::ByCode& counts) {
    head(name, help);
    for (std::size_t code = 1; code < counts.size(); ++code) {
      out << "objwire_" << name << "{code=\"" << ToString(static_cast<Code>(code)) << "\"} "
          << counts.at(code) << '\n';
    }
  };

  nodes::Core& core = *parts_->core;
  const calls::Counters& counters = core.context().counters();
  const NodeStats now = core.sessions().Stats();
  const nodes::Traffic traffic = core.sessions().TotalTraffic();
  one("connections", "Open connections.", now.connections);
  one("connections_total", "Connections made.", counters.connections);
  by_code("connections_closed_total", "Connections ended, by cause.", counters.closures);
  one("calls_total", "Calls received, to be served or relayed.", traffic.calls);
  by_code("call_errors_total", "Calls answered with an error.", counters.errors);
  one("unanswered_calls", "Calls received and not yet answered.", now.unanswered_received);
  one("received_bytes_total", "Bytes read from peers.", traffic.bytes_in);
  one("sent_bytes_total", "Bytes written to peers.", traffic.bytes_out);
  one("queued_bytes", "Bytes that wait for peers to read them.", now.queued_bytes);
  one("exports", "Objects that peers hold through this broker.", now.exports);
  one("names", "Names that have an owner or a replica group at this broker.",
      parts_->directory->size());
  one("log_lines_dropped_total", "Lines that the log could not take.", io::LogLinesDropped());
  if (parts_->etcd_trouble) {
    one("etcd_up", "Whether etcd has a quorum that this broker can reach.",
        parts_->etcd_trouble() ? 0 : 1);
    one("broker_links", "Links to other brokers.", parts_->mesh->Linked().size());
  }
  return out.str();
}

}  // namespace objwire::broker
