#include "objwire/tests/support/raw_socket.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <system_error>
#include <vector>

#include "objwire/client/io/address.h"

namespace objwire::testing {
namespace {

int Checked(int result) {
  if (result < 0) throw std::system_error(errno, std::generic_category());
  return result;
}

sockaddr_in Loopback(std::uint16_t port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

}  // namespace

RawSocket::RawSocket(int descriptor) : socket_(Checked(descriptor)) {
  const int on = 1;
  setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

RawSocket RawSocket::Connect(const std::string& address) {
  const io::Address parsed = io::Address::Parse(address);
  const bool is_unix = parsed.scheme == io::Address::Scheme::kUnix;
  RawSocket raw(socket(is_unix ? AF_UNIX : AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_un path{.sun_family = AF_UNIX};
  parsed.place.copy(path.sun_path, sizeof path.sun_path - 1);
  sockaddr_in port = Loopback(parsed.port);
  Checked(is_unix ? connect(raw.descriptor(), reinterpret_cast<sockaddr*>(&path), sizeof path)
                  : connect(raw.descriptor(), reinterpret_cast<sockaddr*>(&port), sizeof port));
  return raw;
}

RawSocket RawSocket::Listen() {
  RawSocket raw(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in any_port = Loopback(0);
  Checked(bind(raw.descriptor(), reinterpret_cast<sockaddr*>(&any_port), sizeof any_port));
  Checked(listen(raw.descriptor(), SOMAXCONN));
  return raw;
}

std::string RawSocket::address() const {
  sockaddr_in bound{};
  socklen_t size = sizeof bound;
  Checked(getsockname(descriptor(), reinterpret_cast<sockaddr*>(&bound), &size));
  return "tcp://127.0.0.1:" + std::to_string(ntohs(bound.sin_port));
}

RawSocket RawSocket::Accept() const {
  return RawSocket(accept4(descriptor(), nullptr, nullptr, SOCK_CLOEXEC));
}

void RawSocket::Write(std::string_view bytes) const {
  for (ssize_t sent = 0;
       !bytes.empty() && (sent = send(descriptor(), bytes.data(), bytes.size(), MSG_NOSIGNAL)) > 0;)
    bytes.remove_prefix(sent);
}

std::string RawSocket::ReadSome() const {
  std::string bytes(65536, '\0');
  bytes.resize(std::max<ssize_t>(recv(descriptor(), bytes.data(), bytes.size(), 0), 0));
  return bytes;
}

std::string RawSocket::ReadToEnd() const {
  std::string all;
  for (std::string more = ReadSome(); !more.empty(); more = ReadSome()) all += more;
  return all;
}

FaultyRelay::FaultyRelay(std::string target)
    : target_(std::move(target)), thread_([this](const std::stop_token& stop) { Run(stop); }) {}

void FaultyRelay::Cut() {
  cutting_ = true;
  cutting_.wait(true);
}

void FaultyRelay::Run(const std::stop_token& stop) {
  std::vector<RawSocket> ends;  // Those at 2n and 2n + 1 are joined.
  while (!stop.stop_requested()) {
    if (cutting_) {
      ends.clear();
      if (mending_.exchange(false)) swallowing_ = false;
      cutting_ = false;
      cutting_.notify_all();
    }
    std::vector<pollfd> events;
    events.reserve(ends.size() + 1);
    for (const RawSocket& end : ends) events.push_back({end.descriptor(), POLLIN});
    events.push_back({listener_.descriptor(), POLLIN});
    if (poll(events.data(), events.size(), 2) <= 0) continue;
    const auto ready =
        static_cast<std::size_t>(std::ranges::find_if(events, &pollfd::revents) - events.begin());
    if (ready == ends.size()) {
      ends.push_back(listener_.Accept());
      ends.push_back(RawSocket::Connect(target_));
    } else if (const std::string bytes = ends[ready].ReadSome(); bytes.empty()) {
      const auto first = ends.begin() + static_cast<std::ptrdiff_t>(ready & ~std::size_t{1});
      ends.erase(first, first + 2);
    } else if (!swallowing_) {
      ends[ready ^ 1].Write(bytes);
      std::this_thread::sleep_for(std::chrono::microseconds(bytes.size() * 1'000'000 / rate_));
    }
  }
}

}  // namespace objwire::testing
