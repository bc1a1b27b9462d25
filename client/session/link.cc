#include <thread>

#include "objwire/client/session/link_waits.h"

namespace objwire::session {

Link::Link(std::shared_ptr<calls::Context> context, io::Scheduler& scheduler, io::Descriptor socket,
           std::shared_ptr<io::TlsStream> tls, const SessionOptions& options, LinkEvents events)
    : Session(std::move(context), options),
      scheduler_(scheduler.shared_from_this()),
      tls_(std::move(tls)),
      waits_(std::make_unique<Waits>(scheduler.io(), std::move(socket))),
      socket_(waits_->socket.native_handle()),
      offers_memory_(options.shares_memory && options.speaks_first),
      takes_descriptors_(options.takes_sockets || (options.shares_memory && !options.speaks_first)),
      ended_event_(std::exchange(events.ended, nullptr)),
      events_(std::make_unique<LinkEvents>(std::move(events))) {}

Link::~Link() = default;

void Link::Run() {
  if (io::Thread::Current().leading != scheduler_.get())
    return scheduler_->Lead([self = Self()] { self->Run(); });
  if (ended()) return;
  Begin(Clock::now());
  AwaitInput();
  WantTimer();
}

void Link::Cut(const Error& reason) {
  if (!cut_.exchange(true)) scheduler_->Lead([self = Self(), reason] { self->Fail(reason); });
}

void Link::Introduce(const wire::Introduce& introduction, io::Descriptor socket) {
  if (!passing_.Queue(std::move(socket)))
    throw Error(Code::kOverloaded, name() + " is not reading");
  SendControl(wire::Frame::kIntroduce, introduction);
}

void Link::Tick() {
  tick_queued_ = false;
  if (ended()) return;
  const Clock::time_point due = OnTimer(Clock::now());
  if (ended()) return;
  if (partial_.empty()) partial_ = {};
  proto::Buffer::FreeSpares(proto::Buffer::Spares::kIdle);
  NoteUnparsed(partial_.capacity());
  waits_->timer.expires_at(due);
  waits_->timer.async_wait([self = Self()](asio::error_code replaced) {
    if (!replaced) self->Tick();
  });
}

void Link::WantTimer() {
  if (!tick_queued_.exchange(true)) scheduler_->Lead([self = Self()] { self->Tick(); });
}

void Link::OnOpen() {
  if (events_ == nullptr) return;
  const auto opened = std::exchange(events_->opened, nullptr);
  if (!events_->introduced) events_.reset();
  if (opened) opened(*this);
}

void Link::OnEnd(const Error& reason) {
  // Takes the writer's part for good, so that no thread uses the socket after it is closed.
  for (std::uint64_t idle = 0; !flush_requests_.compare_exchange_weak(idle, 1); idle = 0)
    std::this_thread::yield();
  WriteOnce();
  waits_->socket.Release();
  waits_->timer.cancel();
  sending_ = {};
  passing_.Clear();
  scheduler_->Forget(this);
  rings_.reset();
  const auto others = std::move(events_);
  if (const auto ended = std::exchange(ended_event_, nullptr)) ended(*this, reason);
}

}  // namespace objwire::session
