#include "objwire/client/session/link.h"

#include <sys/socket.h>

#include <array>
#include <cstring>

#include <thread>

#include "objwire/client/io/asio.h"

namespace objwire::session {
namespace {

using std::memory_order_relaxed;

// Output of this size is worth a write whatever may follow.
constexpr std::size_t kWorthAWrite = std::size_t{32} << 10;
// Sends that follow each other this closely, from outside the node's threads, share writes.
constexpr std::chrono::microseconds kBurstGap{20};
constexpr std::size_t kKeptBufferBytes = std::size_t{256} << 10;
constexpr std::size_t kMostSocketsWaiting = 64;

class SocketLink final : public Link, public io::Channel {
 public:
  SocketLink(std::shared_ptr<calls::Context> context, io::Scheduler& scheduler,
             io::Descriptor socket, std::shared_ptr<io::TlsStream> tls,
             const SessionOptions& options, LinkEvents events)
      : Link(std::move(context), options),
        lane_(scheduler.shared_from_this()),
        scheduler_(scheduler),
        takes_sockets_(options.takes_sockets),
        tls_(std::move(tls)),
        events_(std::move(events)),
        socket_(scheduler_.io(), std::move(socket)),
        timer_(scheduler_.io()) {}

  bool flushed() const override { return !blocked_ && Stats().queued_bytes == 0; }

  void Run() override {
    if (io::Thread::Current().leading != &scheduler_)
      return scheduler_.Lead([self = Self()] { self->Run(); });
    Begin(Clock::now());
    AwaitInput();
    WantTimer();
  }

  void Cut(const Error& reason) override {
    if (!cut_.exchange(true)) scheduler_.Lead([self = Self(), reason] { self->Fail(reason); });
  }
  bool usable() const override { return open() && !cut_; }

  std::pair<std::uint64_t, std::uint64_t> Traffic() const override {
    return {bytes_in_.load(memory_order_relaxed), bytes_out_.load(memory_order_relaxed)};
  }

  bool Poll() override {
    const std::span<char> shared = scheduler_.read_buffer();
    // The rest of a frame is read in place; the room for it grows only as fast as bytes arrive.
    const bool in_place = !partial_.empty() && tls_ == nullptr;
    const std::size_t room = in_place ? std::max(shared.size(), partial_.size()) : shared.size();
    char* const into = in_place ? reinterpret_cast<char*>(partial_.Reserve(room)) : shared.data();
    asio::error_code error;
    const std::size_t size = takes_sockets_ ? ReadWithSockets({into, room}, error)
                                            : socket_.read_some(asio::buffer(into, room), error);
    if (error == asio::error::would_block || error == asio::error::interrupted) return false;

    const std::shared_ptr<Peer> self = shared_from_this();
    scheduler_.NoteInput(this);
    bytes_in_.store(bytes_in_.load(memory_order_relaxed) + size, memory_order_relaxed);
    if (error) {
      End(Error(Code::kPeerLost,
                error == asio::error::eof ? "the peer went away" : error.message()));
    } else if (tls_ != nullptr) {
      ReceiveEncrypted({into, size});
    } else if (in_place) {
      partial_.Commit(reinterpret_cast<std::uint8_t*>(into) + size);
      ReceivePartial();
    } else {
      const std::string_view bytes(into, size);
      partial_.Append(bytes.substr(Receive(bytes, Clock::now())));
    }
    if (ended()) partial_ = {};
    NoteUnparsed(partial_.size());
    return true;
  }

  // One thread writes at a time. Any other that comes meanwhile leaves its bytes to that one.
  void Flush() override {
    flush_queued_.store(false, memory_order_relaxed);
    if (flush_requests_.fetch_add(1, std::memory_order_acq_rel) != 0) return;
    for (std::uint64_t handled = 1; handled != 0;
         handled = flush_requests_.fetch_sub(handled, std::memory_order_acq_rel) - handled) {
      WriteOnce();
    }
    if (more_parts_.load(memory_order_relaxed) && !blocked_ && more_parts_.exchange(false))
        [[unlikely]] {
      ContinueParts();
      FlushSoon();
    }
  }

  void Introduce(const wire::Introduce& introduction, io::Descriptor socket) override {
    {
      const std::lock_guard lock(sockets_lock_);
      if (sockets_out_.size() == kMostSocketsWaiting)
        throw Error(Code::kOverloaded, name() + " is not reading");
      sockets_out_.push_back(std::move(socket));
      has_sockets_out_ = true;
    }
    SendControl(wire::Frame::kIntroduce, introduction);
  }

 private:
  std::shared_ptr<SocketLink> Self() {
    return std::static_pointer_cast<SocketLink>(shared_from_this());
  }

  void ReceivePartial() {
    partial_.DropFront(Receive(partial_.view(), Clock::now()));
    if (partial_.empty()) partial_.Clear(4 * kKeptBufferBytes);
  }

  void ReceiveEncrypted(std::string_view bytes) {
    const Result<void> decrypted = Try([&] { tls_->Decrypt(bytes, partial_); });
    if (!decrypted.ok()) return End(decrypted.error());
    if (tls_->HasOutput()) Flush();
    ReceivePartial();
  }

  void AwaitInput() {
    if (ended()) return;
    socket_.async_wait(io::Socket::wait_read, [self = Self()](asio::error_code /*error*/) {
      if (!self->ended()) self->Poll();
      self->AwaitInput();
    });
  }

  void Tick() {
    tick_queued_ = false;
    if (ended()) return;
    const Clock::time_point due = OnTimer(Clock::now());
    if (ended()) return;
    timer_.expires_at(due);
    timer_.async_wait([self = Self()](asio::error_code replaced) {
      if (!replaced) self->Tick();
    });
  }

  void WantTimer() override {
    if (!tick_queued_.exchange(true)) scheduler_.Lead([self = Self()] { self->Tick(); });
  }

  void WantWrite(Urgency urgency, std::size_t bytes) override {
    if (urgency == Urgency::kNow || (bytes >= kWorthAWrite && !blocked_.load(memory_order_relaxed)))
      return Flush();
    if (flush_queued_.load(memory_order_relaxed)) return;
    const io::Thread& thread = io::Thread::Current();
    if (urgency == Urgency::kSoon && thread.leading == nullptr && !scheduler_.InBatch(thread) &&
        Clock::now() - last_lone_write_.load(memory_order_relaxed) > kBurstGap) {
      Flush();
      return last_lone_write_.store(Clock::now(), memory_order_relaxed);
    }
    FlushSoon();
  }

  // A leader of another lane writes its own batch, which wakes no thread.
  void FlushSoon() {
    if (flush_queued_.exchange(true)) return;
    io::Scheduler* const leading = io::Thread::Current().leading;
    if (leading == nullptr || !leading->FlushSoon(Self())) scheduler_.FlushSoon(Self());
  }

  // Writes what it has and what is waiting now, or as much as the socket takes.
  void WriteOnce() {
    if (blocked_.load(std::memory_order_acquire)) return;
    for (bool took = false; written_ < sending_.size() || !took;) {
      if (written_ == sending_.size()) {
        written_ = 0;
        sending_.Clear(4 * kKeptBufferBytes);
        took = true;
        if (TakeOutput(sending_)) more_parts_ = true;
        if (tls_ != nullptr) tls_->Encrypt(sending_);
        if (sending_.empty()) return;
        bytes_out_.store(bytes_out_.load(memory_order_relaxed) + sending_.size(),
                         memory_order_relaxed);
      }
      const std::string_view rest = sending_.view().substr(written_);
      asio::error_code error;
      written_ += has_sockets_out_ ? WriteWithSockets(rest, error)
                                   : socket_.write_some(asio::buffer(rest), error);
      if (error == asio::error::would_block) return AwaitRoom();
      // After any other failure the reading side ends the link, once it has read what the peer
      // sent.
      if (error && error != asio::error::interrupted) written_ = sending_.size();
    }
    if (sending_.capacity() > kKeptBufferBytes && !more_parts_) {
      written_ = 0;
      sending_ = {};
    }
  }

  void AwaitRoom() {
    blocked_ = true;
    scheduler_.Lead([self = Self()] {
      if (self->ended()) return;
      self->socket_.async_wait(io::Socket::wait_write, [self](asio::error_code /*error*/) {
        self->blocked_ = false;
        self->Flush();
      });
    });
  }

  using Control =
      std::array<cmsghdr, CMSG_SPACE(kMostSocketsWaiting * sizeof(int)) / sizeof(cmsghdr) + 1>;

  std::size_t WriteWithSockets(std::string_view bytes, asio::error_code& error) {
    const std::lock_guard lock(sockets_lock_);
    Control control{};
    iovec part{const_cast<char*>(bytes.data()), bytes.size()};
    const msghdr message{.msg_iov = &part,
                         .msg_iovlen = 1,
                         .msg_control = control.data(),
                         .msg_controllen = CMSG_SPACE(sockets_out_.size() * sizeof(int))};
    control[0].cmsg_len = CMSG_LEN(sockets_out_.size() * sizeof(int));
    control[0].cmsg_level = SOL_SOCKET;
    control[0].cmsg_type = SCM_RIGHTS;
    auto* numbers = reinterpret_cast<int*>(&control[1]);
    for (const io::Descriptor& socket : sockets_out_) *numbers++ = socket.get();
    const ssize_t sent = sendmsg(socket_.native_handle(), &message, MSG_NOSIGNAL);
    if (sent < 0) {
      error.assign(errno, asio::system_category());
      if (errno != EAGAIN && errno != EINTR && errno != EPIPE)
        shutdown(socket_.native_handle(), SHUT_RDWR);
      return 0;
    }
    sockets_out_.clear();
    has_sockets_out_ = false;
    return sent;
  }

  std::size_t ReadWithSockets(std::span<char> into, asio::error_code& error) {
    Control control;
    iovec part{into.data(), into.size()};
    msghdr message{.msg_iov = &part,
                   .msg_iovlen = 1,
                   .msg_control = control.data(),
                   .msg_controllen = sizeof control};
    const ssize_t size = recvmsg(socket_.native_handle(), &message, MSG_CMSG_CLOEXEC);
    if (size <= 0) {
      error = size == 0 ? asio::error_code(asio::error::eof)
                        : asio::error_code(errno, asio::system_category());
      return 0;
    }
    if (message.msg_controllen >= sizeof(cmsghdr) && control[0].cmsg_type == SCM_RIGHTS) {
      const std::size_t count = (control[0].cmsg_len - CMSG_LEN(0)) / sizeof(int);
      for (const int number : std::span(reinterpret_cast<const int*>(&control[1]), count))
        sockets_in_.emplace_back(number);
    }
    // With one missing, the rest would be matched to the wrong frames.
    if ((message.msg_flags & MSG_CTRUNC) != 0 || sockets_in_.size() > 4 * kMostSocketsWaiting)
      error = asio::error::no_descriptors;
    return size;
  }

  void OnOpen() override {
    if (events_.opened) events_.opened(*this);
  }

  void OnIntroduce(const wire::Introduce& introduction) override {
    if (sockets_in_.empty()) throw Error(Code::kProtocol, "an introduction came with no socket");
    io::Descriptor socket = std::move(sockets_in_.front());
    sockets_in_.erase(sockets_in_.begin());
    events_.introduced(introduction, std::move(socket));
  }

  void OnEnd(const Error& reason) override {
    // Takes the writer's part for good, so that no thread uses the socket after it is closed.
    for (std::uint64_t idle = 0; !flush_requests_.compare_exchange_weak(idle, 1); idle = 0)
      std::this_thread::yield();
    WriteOnce();
    socket_.Release();
    timer_.cancel();
    sending_ = {};
    sockets_in_.clear();
    {
      const std::lock_guard lock(sockets_lock_);
      sockets_out_.clear();
    }
    scheduler_.Forget(this);
    if (const LinkEvents events = std::exchange(events_, {}); events.ended)
      events.ended(*this, reason);
  }

  const std::shared_ptr<io::Scheduler> lane_;
  io::Scheduler& scheduler_;
  const bool takes_sockets_;
  const std::shared_ptr<io::TlsStream> tls_;  // Null on a plain socket.

  // The leader's.
  LinkEvents events_;
  io::Socket socket_;  // But the writer writes to it.
  asio::steady_timer timer_;
  proto::Buffer partial_;
  std::vector<io::Descriptor> sockets_in_;
  std::atomic<std::uint64_t> bytes_in_{0};

  // The writer's.
  proto::Buffer sending_;
  std::size_t written_ = 0;
  std::atomic<std::uint64_t> bytes_out_{0};

  std::atomic<std::uint64_t> flush_requests_{0};
  std::atomic<bool> flush_queued_{false};
  std::atomic<bool> tick_queued_{false};
  std::atomic<bool> more_parts_{false};
  std::atomic<bool> cut_{false};
  std::atomic<bool> blocked_{false};  // Until the socket has room.
  std::atomic<Clock::time_point> last_lone_write_{};

  internal::SpinLock sockets_lock_;
  std::vector<io::Descriptor> sockets_out_;
  std::atomic<bool> has_sockets_out_{false};
};

}  // namespace

std::shared_ptr<Link> Link::Make(std::shared_ptr<calls::Context> context, io::Scheduler& scheduler,
                                 io::Descriptor socket, std::shared_ptr<io::TlsStream> tls,
                                 SessionOptions options, LinkEvents events) {
  return std::make_shared<SocketLink>(std::move(context), scheduler, std::move(socket),
                                      std::move(tls), options, std::move(events));
}

}  // namespace objwire::session
