#include "objwire/client/io/socket_network.h"

#include <sys/socket.h>
#include <sys/stat.h>

#include "objwire/client/io/asio.h"

#include <asio/ip/tcp.hpp>
#include <asio/local/stream_protocol.hpp>
#include <cstring>
#include <filesystem>

#include "objwire/client/io/log.h"
#include "objwire/client/io/socket_transport.h"

namespace objwire::io {
namespace {

using asio::ip::tcp;
using Endpoint = asio::generic::stream_protocol::endpoint;

constexpr int kStream = SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK;
constexpr const char* kBeyondLoopback =
    "is not on loopback, and TCP is not encrypted; use tls://, or allow it with --insecure";

std::string LastError() { return std::generic_category().message(errno); }

void Enable(int socket, int level, int option) {
  const int on = 1;
  setsockopt(socket, level, option, &on, sizeof on);
}

void TuneTcp(int socket) {
  Enable(socket, IPPROTO_TCP, TCP_NODELAY);
  // What the kernel has queued cannot be overtaken, so it gets little at a time.
  const int most_unsent = 512 << 10;
  setsockopt(socket, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &most_unsent, sizeof most_unsent);
}

Endpoint UnixEndpoint(const Address& address) {
  return asio::local::stream_protocol::endpoint(address.place);
}

bool IsAllowed(const Address& address, const tcp::endpoint& endpoint, bool insecure) {
  return address.scheme == Address::Scheme::kTls || insecure || endpoint.address().is_loopback();
}

ucred PeerOf(int socket) {
  ucred peer{.pid = 0, .uid = static_cast<uid_t>(-1), .gid = static_cast<gid_t>(-1)};
  socklen_t size = sizeof peer;
  getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer;
}

class Dialer : public std::enable_shared_from_this<Dialer> {
 public:
  Dialer(asio::io_context& io, Address address, bool insecure,
         std::function<void(Result<Descriptor>)> done)
      : io_(io),
        address_(std::move(address)),
        insecure_(insecure),
        done_(std::move(done)),
        timer_(io),
        resolver_(io) {}

  void Start(Clock::duration timeout) {
    timer_.expires_after(timeout);
    timer_.async_wait(
        [self = shared_from_this()](asio::error_code) { self->Fail("no answer came in time"); });
    asio::error_code not_numeric;
    const asio::ip::address numeric = asio::ip::make_address(address_.place, not_numeric);
    if (address_.scheme == Address::Scheme::kUnix) {
      endpoints_.push_back(UnixEndpoint(address_));
    } else if (!not_numeric) {
      Add({numeric, address_.port});
    } else {
      return resolver_.async_resolve(
          address_.place, std::to_string(address_.port),
          [self = shared_from_this()](asio::error_code error,
                                      const tcp::resolver::results_type& found) {
            if (error) return self->Fail(error.message());
            for (const auto& entry : found) self->Add(entry.endpoint());
            self->TryNext("");
          });
    }
    TryNext("");
  }

  void Fail(const std::string& why) {
    const char* const remedy =
        address_.IsDefault() ? "; start objwired, or set OBJWIRE_BROKER" : "";
    Finish(Error(Code::kUnreachable, "cannot reach " + address_.ToString() + ": " + why + remedy));
  }

 private:
  void Add(const tcp::endpoint& endpoint) {
    if (IsAllowed(address_, endpoint, insecure_)) endpoints_.emplace_back(endpoint);
  }

  void TryNext(const std::string& last_failure) {
    if (!done_) return;
    if (endpoints_.empty())
      return Finish(Error(Code::kMisuse, address_.ToString() + " " + kBeyondLoopback));
    if (next_ == endpoints_.size()) return Fail(last_failure);
    const Endpoint& endpoint = endpoints_[next_++];
    Descriptor descriptor(socket(endpoint.protocol().family(), kStream, 0));
    if (!descriptor) return Fail(LastError());
    if (const Result<void> adopted = Try([&] { socket_.emplace(io_, std::move(descriptor)); });
        !adopted.ok())
      return Fail(adopted.error().message());
    socket_->async_connect(endpoint, [self = shared_from_this()](asio::error_code error) {
      error ? self->TryNext(error.message()) : self->Connected();
    });
  }

  void Connected() {
    if (!done_) return;
    Descriptor descriptor = socket_->Release();
    if (address_.scheme != Address::Scheme::kUnix) {
      TuneTcp(descriptor.get());
    } else if (const uid_t user = PeerOf(descriptor.get()).uid; user == static_cast<uid_t>(-1)) {
      return Fail("it has too many connections waiting");  // Asio takes EAGAIN here for success.
    } else if (user != geteuid() && user != 0 && address_.IsDefault()) {
      return Finish(Error(Code::kDenied, "another user is listening on " + address_.ToString()));
    }
    Finish(std::move(descriptor));
  }

  void Finish(Result<Descriptor> result) {
    const auto done = std::exchange(done_, nullptr);
    timer_.cancel();
    resolver_.cancel();
    socket_.reset();
    if (done) done(std::move(result));
  }

  asio::io_context& io_;
  const Address address_;
  const bool insecure_;
  std::function<void(Result<Descriptor>)> done_;
  asio::steady_timer timer_;
  tcp::resolver resolver_;
  std::vector<Endpoint> endpoints_;
  std::size_t next_ = 0;
  std::optional<Socket> socket_;
};

Error CannotListen(const Address& address, const std::string& why) {
  return {Code::kUnreachable, "cannot listen on " + address.ToString() + ": " + why};
}

void PrepareSocketFile(const Address& address) {
  struct stat status{};
  if (address.IsDefault()) {
    const std::filesystem::path folder = std::filesystem::path(address.place).parent_path();
    if (mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST)
      throw CannotListen(address, LastError());
    if (lstat(folder.c_str(), &status) != 0 || !S_ISDIR(status.st_mode) ||
        status.st_uid != geteuid() || (status.st_mode & 022) != 0) {
      throw CannotListen(address, "others can write to its folder");
    }
  }
  if (lstat(address.place.c_str(), &status) != 0) return;
  if (!S_ISSOCK(status.st_mode))
    throw CannotListen(address, "a file that is no socket is in the way");
  const Descriptor probe(socket(AF_UNIX, kStream, 0));
  const Endpoint endpoint = UnixEndpoint(address);
  if (connect(probe.get(), endpoint.data(), endpoint.size()) == 0 || errno != ECONNREFUSED) {
    throw CannotListen(address, "another process is listening there");
  }
  unlink(address.place.c_str());
}

tcp::endpoint ToTcp(const sockaddr_storage& storage, socklen_t size) {
  tcp::endpoint endpoint;
  std::memcpy(endpoint.data(), &storage, std::min<std::size_t>(size, endpoint.capacity()));
  return endpoint;
}

class SocketListener final : public Listener, public std::enable_shared_from_this<SocketListener> {
 public:
  SocketListener(Scheduler& scheduler, asio::io_context& io, Address address, Descriptor descriptor)
      : scheduler_(scheduler.shared_from_this()),
        address_(std::move(address)),
        socket_(io, std::move(descriptor)) {}

  const Address& address() const override { return address_; }

  void Start(std::function<void(Accepted)> accepted) override {
    accepted_ = std::move(accepted);
    Wait();
  }

  void Close() override {
    if (socket_.is_open() && address_.scheme == Address::Scheme::kUnix)
      unlink(address_.place.c_str());
    socket_.Release();
    accepted_ = nullptr;
  }

 private:
  void Wait() {
    if (!socket_.is_open()) return;
    socket_.async_wait(Socket::wait_read, [self = shared_from_this()](asio::error_code error) {
      if (!error && self->socket_.is_open()) self->Accept();
    });
  }

  void Accept() {
    sockaddr_storage from{};
    socklen_t size = sizeof from;
    Accepted peer{Descriptor(
        accept4(socket_.native_handle(), reinterpret_cast<sockaddr*>(&from), &size, SOCK_CLOEXEC))};
    if (!peer.socket) {
      if (errno == EAGAIN || errno == EINTR || errno == ECONNABORTED) return Wait();
      if (!std::exchange(out_of_descriptors_, true))
        LogWarning("cannot accept on " + address_.ToString() + " for now: " + LastError());
      return scheduler_->RunOnIoThread([self = shared_from_this()] { self->Wait(); },
                                       std::chrono::milliseconds(100));
    }
    out_of_descriptors_ = false;
    if (address_.scheme == Address::Scheme::kUnix) {
      const ucred credentials = PeerOf(peer.socket.get());
      peer.user = credentials.uid;
      peer.name = peer.place = "process " + std::to_string(credentials.pid);
    } else {
      TuneTcp(peer.socket.get());
      const tcp::endpoint endpoint = ToTcp(from, size);
      peer.place = endpoint.address().to_string();
      peer.name = Address{address_.scheme, peer.place, endpoint.port()}.ToString();
    }
    if (const Result<void> taken = Try([&] { accepted_(std::move(peer)); }); !taken.ok())
      LogWarning("cannot take a connection on " + address_.ToString() + ": " +
                 taken.error().message());
    Wait();
  }

  const std::shared_ptr<Scheduler> scheduler_;
  const Address address_;
  Socket socket_;
  std::function<void(Accepted)> accepted_;
  bool out_of_descriptors_ = false;
};

}  // namespace

std::unique_ptr<Transport> SocketNetwork::Open(Descriptor socket, bool takes_descriptors) {
  return std::make_unique<SocketTransport>(scheduler_, reactor_, std::move(socket),
                                           takes_descriptors);
}

std::pair<Descriptor, Descriptor> SocketNetwork::SocketPair() {
  int ends[2];
  if (socketpair(AF_UNIX, kStream, 0, ends) != 0)
    throw Error(Code::kOverloaded, "cannot make a socket pair: " + LastError());
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

std::function<void()> SocketNetwork::Dial(const Address& address, bool insecure,
                                          Clock::duration timeout,
                                          std::function<void(Result<Descriptor>)> done) {
  const auto dialer = std::make_shared<Dialer>(reactor_.io(), address, insecure, std::move(done));
  if (const Result<void> started = Try([&] { dialer->Start(timeout); }); !started.ok())
    dialer->Fail(started.error().message());
  return [weak = std::weak_ptr(dialer)] {
    if (const auto running = weak.lock()) running->Fail("the node was closed");
  };
}

std::shared_ptr<Listener> SocketNetwork::Listen(const Address& address, bool insecure) {
  const bool is_tcp = address.scheme != Address::Scheme::kUnix;
  Endpoint endpoint;
  if (is_tcp) {
    asio::error_code error;
    const auto found =
        tcp::resolver(reactor_.io())
            .resolve(address.place, std::to_string(address.port), tcp::resolver::passive, error);
    if (error) throw CannotListen(address, error.message());
    if (!IsAllowed(address, found.begin()->endpoint(), insecure))
      throw Error(Code::kMisuse, address.ToString() + " " + kBeyondLoopback);
    endpoint = found.begin()->endpoint();
  } else {
    PrepareSocketFile(address);
    endpoint = UnixEndpoint(address);
  }
  Descriptor descriptor(socket(endpoint.protocol().family(), kStream, 0));
  if (!descriptor) throw CannotListen(address, LastError());
  if (is_tcp) Enable(descriptor.get(), SOL_SOCKET, SO_REUSEADDR);
  if (bind(descriptor.get(), endpoint.data(), endpoint.size()) != 0 ||
      listen(descriptor.get(), SOMAXCONN) != 0)
    throw CannotListen(address, LastError());
  // Whoever connects is then judged by the credentials that the kernel reports.
  if (!is_tcp) chmod(address.place.c_str(), 0666);
  Address bound = address;
  sockaddr_storage local{};
  socklen_t size = sizeof local;
  if (is_tcp && getsockname(descriptor.get(), reinterpret_cast<sockaddr*>(&local), &size) == 0)
    bound.port = ToTcp(local, size).port();
  return std::make_shared<SocketListener>(scheduler_, reactor_.io(), std::move(bound),
                                          std::move(descriptor));
}

}  // namespace objwire::io
