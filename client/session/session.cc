#include "objwire/client/session/session.h"

#include <algorithm>

#include "objwire/client/calls/guard.h"
#include "objwire/client/calls/promise_route.h"

namespace objwire::session {
namespace {

using calls::CallPtr;
using std::chrono::milliseconds;
using wire::Frame;

constexpr int kBeatsPerSilence = 4;

std::string InSeconds(Clock::duration duration) {
  const auto count = std::chrono::ceil<milliseconds>(duration).count();
  return count % 1000 == 0 ? std::to_string(count / 1000) + " s" : std::to_string(count) + " ms";
}

}  // namespace

Session::Session(std::shared_ptr<calls::Context> context, SessionOptions options)
    : context_(std::move(context)),
      name_(std::move(options.name)),
      speaks_first_(options.speaks_first),
      takes_sockets_(options.takes_sockets),
      shares_memory_(options.shares_memory),
      max_message_bytes_(context_->options().max_message_bytes),
      exports_(std::move(options.root)) {
  greeting_ = std::make_unique<const SessionOptions>(std::move(options));
}

Session::~Session() {
  if (account_ != nullptr) account_->AddBytes(-static_cast<std::ptrdiff_t>(charged_bytes_));
}

void Session::Begin(Clock::time_point now) {
  next_beat_ = now + context_->options().connect_timeout.duration();
  if (!speaks_first_) return;
  {
    const std::lock_guard lock(lock_);
    WriteHello();
  }
  WantWrite(Urgency::kNow, 0);
}

void Session::WriteHello() {
  wire::Hello hello;
  hello.set_version(proto::kVersion);
  if (speaks_first_) hello.set_token(greeting_->token);
  hello.set_node(context_->id());
  const auto silence =
      std::chrono::ceil<milliseconds>(context_->options().silence_timeout.duration());
  hello.set_silence_timeout_ms(std::min<std::int64_t>(silence.count(), UINT32_MAX));
  hello.set_max_message_bytes(context_->options().max_message_bytes);
  hello.set_takes_sockets(takes_sockets_);
  hello.set_shares_memory(shares_memory_);
  proto::Write(Frame::kHello, hello, out_);
}

std::size_t Session::Receive(std::string_view bytes, Clock::time_point now) {
  heard_ = true;
  const std::size_t limit = context_->options().max_message_bytes + proto::kMaxEnvelopeBytes;
  std::size_t used = 0;
  try {
    while (!ended()) {
      const auto header =
          proto::ReadHeader(bytes.substr(used), open() ? limit : proto::kMaxHelloBytes);
      awaited_bytes_ = header ? header->header_bytes + header->body_bytes : proto::kMaxVarintBytes;
      if (bytes.size() - used < awaited_bytes_) break;
      OnFrame(header->kind, bytes.substr(used + header->header_bytes, header->body_bytes), now);
      used += awaited_bytes_;
      if (header->kind == Frame::kUseMemory) break;
    }
  } catch (...) {
    Fail(Error::Current());
  }
  return used;
}

void Session::OnFrame(proto::FrameKind kind, std::string_view body, Clock::time_point now) {
  if (kind != Frame::kGoodbye && open() == (kind == Frame::kHello)) {
    throw Error(Code::kProtocolError,
                open() ? "the peer sent a second hello" : "the peer did not start with a hello");
  }
  switch (kind) {
    case Frame::kCall:
      return OnCall(proto::ReadCall(body), now);
    case Frame::kAnswer:
      return OnAnswer(proto::ReadAnswer(body));
    case Frame::kRelease:
      return OnRelease(proto::ReadRelease(body));
    case Frame::kBind:
      received_bindings_.Add(body);
      return Recharge();
    case Frame::kPart:
      return OnPart(proto::ReadPart(body));
    case Frame::kHello:
      return OnHello(proto::Parse<wire::Hello>(body), now);
    case Frame::kGone:
      return OnGone(proto::Parse<wire::Gone>(body).id());
    case Frame::kIntroduce:
      if (!takes_sockets_)
        throw Error(Code::kProtocolError, "the peer sent a socket that was not asked for");
      return OnIntroduce(proto::Parse<wire::Introduce>(body));
    case Frame::kGuarded:
      if (guarded_.size() * proto::kMaxVarintBytes > context_->options().max_message_bytes)
        throw Error(Code::kProtocolError,
                    "the peer guarded more references than a message can hold");
      if (BetweenBrokers()) guarded_.push_back(proto::Parse<wire::Guarded>(body));
      return;
    case Frame::kOfferMemory:
      return OnOfferMemory();
    case Frame::kUseMemory:
      return OnUseMemory();
    case Frame::kCancel: {
      const std::uint32_t id = proto::Parse<wire::Cancel>(body).id();
      std::unique_lock lock(lock_);
      const CallPtr call = id < received_.size() ? received_[id].call : CallPtr();
      lock.unlock();
      if (call) call->Interrupt(Code::kCancelled);
      return;
    }
    case Frame::kWaiting: {
      const auto waiting = proto::Parse<wire::Waiting>(body);
      if (const CallPtr call = SentCall(waiting.id()))
        call->ReportWaiting(Printable(waiting.reason(), 1000));
      return;
    }
    case Frame::kTiming: {
      const auto timing = proto::Parse<wire::Timing>(body);
      if (const CallPtr call = SentCall(timing.id()); call && call->explain != 0)
        call->ReportTiming(timing, name_ + (in_shared_memory() ? ", in shared memory" : ""));
      return;
    }
    case Frame::kGoodbye: {
      const auto goodbye = proto::Parse<wire::Goodbye>(body);
      peer_said_goodbye_ = !goodbye.has_error();
      return End(goodbye.has_error()
                     ? proto::FromWire(goodbye.error()).Within("the peer refused to go on")
                     : Error(Code::kPeerLost, "the peer closed the connection"));
    }
    default:
      return;
  }
}

void Session::OnHello(const wire::Hello& hello, Clock::time_point now) {
  if (hello.version() != proto::kVersion) {
    throw Error(Code::kProtocolError, "protocol versions " + std::to_string(hello.version()) +
                                          " and " + std::to_string(proto::kVersion) +
                                          " cannot talk to each other");
  }
  const Login login = greeting_->admit
                          ? greeting_->admit(*this, hello)
                          : Login{.rights = access::Rights::OfBroker(), .node = hello.node()};
  greeting_.reset();
  trusted_ = login.account == nullptr;
  peer_node_ = login.node;
  peer_takes_sockets_ = login.local && hello.takes_sockets();
  peer_shares_memory_ = hello.shares_memory();
  Clock::duration silence = context_->options().silence_timeout.duration();
  if (hello.silence_timeout_ms() != 0)
    silence = std::min<Clock::duration>(silence, milliseconds(hello.silence_timeout_ms()));
  beat_ = std::max<Clock::duration>(silence / kBeatsPerSilence, milliseconds(10));
  next_beat_ = now + beat_;

  Followup followup{.write = Urgency::kSoon, .timer = true};
  {
    const std::lock_guard lock(lock_);
    if (!speaks_first_) WriteHello();
    if (hello.max_message_bytes() != 0)
      max_message_bytes_ = std::min<std::size_t>(max_message_bytes_, hello.max_message_bytes());
    rights_ = rights_held_.emplace_back(login.rights).get();
    account_ = login.account;
    state_ = State::kOpen;
    Drain(followup);
  }
  Complete(followup);
  OnOpen();
}

Clock::time_point Session::OnTimer(Clock::time_point now) {
  const bool beat = now >= next_beat_;
  if (beat && !open()) {
    Fail(Error(Code::kDeadline, "no hello came within " +
                                    InSeconds(context_->options().connect_timeout.duration())));
  } else if (beat) {
    // Beats are counted instead of time, so a process that was suspended does not blame its peers.
    silence_ = std::exchange(heard_, false) ? Clock::duration{} : silence_ + beat_;
    next_beat_ = now + beat_;
    const Clock::duration patience = context_->options().silence_timeout.duration();
    if (silence_ >= patience)
      Fail(Error(Code::kPeerLost, "nothing came from the peer for " + InSeconds(patience)));
  }
  if (ended()) return CallScope::kNoDeadline;

  std::vector<CallPtr> late;
  std::unique_lock lock(lock_);
  const bool heartbeat = beat && !std::exchange(spoke_, false) && out_.empty();
  const bool unread = out_.size() > 2 * kMostUnreadBytes;
  timer_due_ = next_beat_;
  if (beat) Charge(HeldBytes());
  const auto check = [&](const CallPtr& call) {
    if (!call || call->interrupted()) return;
    call->deadline <= now ? late.push_back(call) : void(NoteDeadline(call->deadline));
  };
  for (const Sent& sent : sent_) check(sent.call);
  for (const Received& received : received_) check(received.call);
  // A scan takes time in proportion to the tables, so it is repeated no faster than that.
  timer_due_ = std::max(
      timer_due_, now + std::chrono::nanoseconds(200 * (1000 + sent_.size() + received_.size())));
  const Clock::time_point due = timer_due_;
  lock.unlock();

  for (const CallPtr& call : late) call->Interrupt(Code::kDeadline);
  if (heartbeat) SendControl(Frame::kHeartbeat, wire::Heartbeat());
  if (unread) Fail(Error(Code::kOverloaded, "the peer has left more than 512 MiB unread"));
  return due;
}

void Session::SendControl(proto::FrameKind kind, const google::protobuf::MessageLite& body) {
  {
    const std::lock_guard lock(lock_);
    if (ended() || said_goodbye_) return;
    proto::Write(kind, body, out_);
    said_goodbye_ = kind == Frame::kGoodbye;
  }
  WantWrite(kind == Frame::kGoodbye ? Urgency::kNow : Urgency::kSoon, 0);
}

void Session::SayGoodbye() { SendControl(Frame::kGoodbye, wire::Goodbye()); }

void Session::Fail(const Error& reason) {
  wire::Goodbye goodbye;
  *goodbye.mutable_error() = proto::ToWire(reason);
  SendControl(Frame::kGoodbye, goodbye);
  End(reason);
}

void Session::End(const Error& reason) {
  const std::shared_ptr<Peer> self = shared_from_this();
  std::unique_lock lock(lock_);
  const State before = state_.exchange(State::kEnded);
  if (before == State::kEnded) return;
  end_reason_ = std::make_unique<std::string>(reason.message());
  std::vector<Ref> proxies = imports_.All();
  std::vector<Ref> exported = exports_.Clear();
  auto promises = std::exchange(promises_, {});
  const std::vector<Received> received = std::exchange(received_, {});
  const std::vector<Sent> sent = std::exchange(sent_, {});
  std::list<Outgoing> backlog = std::exchange(backlog_, {});
  const std::unique_ptr<Parts> parts = std::move(parts_);
  if (parts != nullptr) {
    const auto later = backlog.begin();
    for (Parts::Item& item : parts->items) {
      if (item.outgoing.target != nullptr) backlog.insert(later, std::move(item.outgoing));
    }
  }
  calls_in_parts_ = unanswered_ = received_memory_ = 0;
  for (const Received& one : received) {
    if (!one.call || !one.call->oneway()) continue;
    ++orphans_;
    received_memory_ += one.memory;
  }
  Charge(received_memory_);

  free_ids_.clear();
  backlog_bytes_ = 0;
  Followup followup{.room = true};
  for (const Sent& one : sent) {
    if (one.call) Retire(*one.target, one.bytes, followup);
  }
  for (const Outgoing& one : backlog) Retire(*one.target, one.bytes, followup);
  lock.unlock();

  // Whoever reacts to a failed call must already find the connection and its objects gone.
  OnEnd(reason);
  lock.lock();
  out_ = {};
  sent_bindings_ = {};
  lock.unlock();
  for (const Ref& proxy : proxies) calls::RouteOf(proxy)->MarkGone();
  const std::string lost = "the connection to " + name_ + " ended: " + reason.message();
  for (const Sent& one : sent) {
    if (!one.call) continue;
    one.call->MarkUnsent();
    one.call->Reject(Error(Code::kPeerLost, lost + "; the method may have run", Ran::kMaybe));
  }
  for (const Outgoing& one : backlog) {
    one.call->MarkUnsent();
    one.call->Reject(Error(Code::kGone, lost));
  }
  for (const Received& one : received) {
    if (one.call && !one.call->oneway()) one.call->Interrupt(Code::kCancelled);
  }
  if (parts != nullptr) {
    for (Parts::Item& item : parts->items) calls::Drop(item.outgoing.references);
  }
  for (Outgoing& one : backlog) calls::Drop(one.references);
  calls::Drop(exported);
  context_->NoteRoom();
}

bool Session::ExtendRights(const access::RightsPtr& rights) {
  if (trusted()) return true;
  const access::Rights& present = this->rights();
  if (!rights->Covers(present)) return false;
  if (present.Covers(*rights)) return true;
  const std::lock_guard lock(lock_);
  if (!trusted()) rights_ = rights_held_.emplace_back(rights).get();
  return true;
}

void Session::Trust() {
  const std::lock_guard lock(lock_);
  Charge(0);
  account_ = nullptr;
  rights_ = access::Rights::OfBroker().get();
  trusted_ = true;
}

Ref Session::RootProxy() {
  std::unique_lock lock(lock_);
  Ref proxy = imports_.ProxyFor(*this, ExportTable::kRootId, false, 0);
  lock.unlock();
  if (ended()) calls::RouteOf(proxy)->MarkGone();
  return proxy;
}

void Session::Complete(Followup& followup) {
  if (followup.rare != nullptr) [[unlikely]] {
    for (auto& [promise, remote, guard] : followup.rare->promises) {
      if (guard) remote = guard.If<calls::Guard>()->WrapResult(std::move(remote));
      promise.If<calls::PromiseRoute>()->Bind(std::move(remote), *this);
    }
    for (CallPtr& call : followup.rare->timed) context_->KeepDeadline(std::move(call));
    for (auto& [call, error] : followup.rare->rejected) call->Reject(std::move(error));
  }
  if (followup.write) WantWrite(*followup.write, followup.unwritten);
  if (followup.timer) WantTimer();
  if (followup.room) context_->NoteRoom();
}

SessionStats Session::Stats() const {
  const std::lock_guard lock(lock_);
  SessionStats stats{.exports = exports_.size() + promises_.size(),
                     .imports = imports_.size(),
                     .unanswered_sent = backlog_.size() + calls_in_parts_,
                     .unanswered_received = unanswered_,
                     .unsent_calls = backlog_.size() + calls_in_parts_,
                     .queued_bytes = out_.size() + backlog_bytes_ + result_bytes_in_parts_,
                     .held_bytes = HeldBytes(),
                     .calls_ever_received = calls_ever_received_};
  for (const Sent& one : sent_) {
    stats.unanswered_sent += one.call ? 1 : 0;
    stats.unanswered_oneway += one.call && one.call->oneway() ? 1 : 0;
  }
  return stats;
}

}  // namespace objwire::session
