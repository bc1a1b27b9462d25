#include "objwire/client/session/session.h"

#include "objwire/client/calls/barrier.h"
#include "objwire/client/io/log.h"
#include "objwire/client/session/deadline_scan.h"

namespace objwire::session {

using calls::CallPtr;
using calls::PeerRole;
using wire::Frame;

Session::Session(std::shared_ptr<calls::NodeContext> node, io::Scheduler& scheduler,
                 std::unique_ptr<io::Transport> transport, SessionOptions options)
    : Importer(std::move(node), std::move(options.name)),
      scheduler_(scheduler.shared_from_this()),
      transport_(std::move(transport)),
      options_(std::make_unique<SessionOptions>(std::move(options))),
      ended_(std::exchange(options_->ended, nullptr)),
      blocks_(std::to_underlying(id()), output_, *transport_),
      parts_(output_, blocks_),
      references_(*this, output_, std::move(options_->root)),
      outgoing_(*this, output_, references_, parts_),
      incoming_(this->node().counters(), output_, references_, parts_) {}

void Session::Run() {
  if (io::Thread::Current().doing_io_for != scheduler_.get())
    return scheduler_->RunOnIoThread([self = Self()] { self->Run(); });
  if (ended()) return;
  transport_->Start(*this, weak_from_this());
  liveness_.AwaitHello(io::Now(), node().options().connect_timeout.duration());
  if (options_->speaks_first) SendControl(Frame::kHello, MakeHello(node(), *options_, nullptr));
  WantTimer();
}

// Input.

std::span<char> Session::SpaceToRead() {
  const std::span<char> shared = scheduler_->read_buffer();
  return reader_.SpaceToRead(flood_meter_.throttled() ? shared.first(io::Transport::kSmallestRead)
                                                      : shared);
}

bool Session::OnInput(std::string_view bytes) {
  bytes_in_.store(bytes_in_.load(std::memory_order_relaxed) + bytes.size(),
                  std::memory_order_relaxed);
  liveness_.NoteInput();
  const Clock::time_point now = io::LateNow();
  try {
    reader_.Consume(
        bytes,
        [&](proto::FrameKind kind, std::string_view body) {
          OnFrame(kind, body, now);
          return !ended() && kind != Frame::kUseMemory;
        },
        std::bind_front(&Session::OnPart, this));
  } catch (...) {
    Fail(Error::Current());
  }
  if (InputBytes() != input_bytes_.load(std::memory_order_relaxed)) ChargeInput();
  // A broker speaks for many, so it is never paused.
  if (role() == PeerRole::kClient) {
    const Clock::duration pause = flood_meter_.TakePause(node().counters().orderly_calls);
    if (pause > Clock::duration::zero() && !ended()) [[unlikely]]
      PauseReading(pause);
  }
  return true;
}

void Session::PauseReading(Clock::duration time) {
  transport_->SetReading(false);
  scheduler_->timers().Add(io::Now() + time,
                           [self = Self()] { self->transport_->SetReading(true); });
}

void Session::ChargeInput() {
  input_bytes_ = InputBytes();
  Followup followup;
  lock_.lock();
  UnlockAndFinish(followup);
}

void Session::OnFrame(proto::FrameKind kind, std::string_view body, Clock::time_point now) {
  if (kind != Frame::kGoodbye && open() == (kind == Frame::kHello)) {
    throw Error(Code::kProtocolError,
                open() ? "the peer sent a second hello" : "the peer did not start with a hello");
  }
  if (kind == Frame::kCall) return OnCall(proto::ReadCall(body), now);
  if (kind == Frame::kAnswer) return OnAnswer(proto::ReadAnswer(body));
  if (kind == Frame::kHello) return OnHello(proto::Parse<wire::Hello>(body), now);
  OnOtherFrame(kind, body);
}

void Session::OnOtherFrame(proto::FrameKind kind, std::string_view body) {
  const std::size_t limit = node().options().max_message_bytes;
  const auto find_sent = [this](std::uint32_t id) {
    const io::Lock lock(lock_);
    return outgoing_.Find(id);
  };
  switch (kind) {
    case Frame::kBind:
      return preamble_.AddBinding(body);
    case Frame::kPart: {
      const proto::PartFrame part = proto::ReadPart(body);
      return internal::CopyLarge(OnPart(part, part.data.size()).data(), part.data);
    }
    case Frame::kGuarded:
      if (!node().membrane().IsBetweenBrokers(*this)) return;
      return preamble_.AddGuard(proto::Parse<wire::Guarded>(body), limit);
    case Frame::kRelease:
      return OnRelease(proto::ReadRelease(body));
    case Frame::kGone: {
      const auto gone = proto::Parse<wire::Gone>(body);
      const std::uint64_t id = gone.id();
      if (gone.memory()) return part_reader_.ForgetMemory(id);
      io::Lock lock(lock_);
      const Ref proxy = references_.FindProxy(id);
      lock.Unlock();
      if (proxy) calls::RouteOf(proxy)->MarkGone();
      return;
    }
    case Frame::kCancel: {
      const std::uint32_t id = proto::Parse<wire::Cancel>(body).id();
      io::Lock lock(lock_);
      const CallPtr call = incoming_.Find(id);
      lock.Unlock();
      if (call) call->Interrupt(Code::kCancelled);
      return;
    }
    case Frame::kWaiting: {
      const auto waiting = proto::Parse<wire::Waiting>(body);
      if (const CallPtr call = find_sent(waiting.id()))
        call->ReportWaiting(Printable(waiting.reason(), 1000));
      return;
    }
    case Frame::kTiming: {
      const auto timing = proto::Parse<wire::Timing>(body);
      const CallPtr call = find_sent(timing.id());
      if (!call || call->explain() == calls::Explain::kNothing) return;
      return call->ReportTiming(timing,
                                name() + (Stats().in_shared_memory ? ", in shared memory" : ""));
    }
    case Frame::kIntroduce: {
      if (options_ == nullptr)
        throw Error(Code::kProtocolError, "the peer sent a socket that was not asked for");
      const auto introduction = proto::Parse<wire::Introduce>(body);
      // If this process could not take the socket, the other node finds it closed, and goes through
      // the broker.
      if (io::Descriptor socket = transport_->TakeDescriptor())
        options_->introduced(introduction, std::move(socket));
      return;
    }
    case Frame::kOfferMemory:
      return transport_->OnOfferMemory();
    case Frame::kUseMemory:
      transport_->OnUseMemory();
      return io::LogInfo(name() + " has moved into shared memory");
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

void Session::OnRelease(const proto::ReleaseFrame& frame) {
  proto::BlockPtr returned;
  Ref released;
  io::Lock lock(lock_);
  frame.memory != wire::Release::NOT_MEMORY ? void(returned = blocks_.Release(frame))
                                            : void(released = references_.Release(frame));
  lock.Unlock();
  calls::Drop(std::move(released));
}

std::span<char> Session::OnPart(const proto::PartFrame& frame, std::size_t data_bytes) {
  if (!open()) throw Error(Code::kProtocolError, "the peer did not start with a hello");
  if (frame.block_bytes != 0) transport_->WantSharedMemory();
  return part_reader_.Add(frame, data_bytes);
}

std::function<void(const proto::ReleaseFrame&)> Session::ReturnAddress() {
  return [weak = std::weak_ptr(Self())](const proto::ReleaseFrame& frame) {
    const std::shared_ptr<Session> self = weak.lock();
    if (self == nullptr || self->node().forked()) return;
    Followup followup;
    self->lock_.lock();
    if (!self->ended() && !self->said_goodbye_) {
      Write(frame, self->output_.frames());
      followup.WantWrite(Urgency::kWhenever);
    }
    self->UnlockAndFinish(followup);
  };
}

void Session::OnHello(const wire::Hello& hello, Clock::time_point now) {
  const Login login = Admit(*this, *options_, hello);
  peer_ = {login.node, login.local && hello.takes_sockets(), hello.applies_policy(),
           hello.takes_blocks()};
  if (hello.shares_memory() && options_->shares_memory) {
    transport_->AllowSharedMemory();
    if (peer_.takes_blocks) readers_ = Readers({std::to_underlying(id())});
  }
  reader_.set_limit(node().options().max_message_bytes + proto::kMaxEnvelopeBytes);
  liveness_.Open(now, node().options().silence_timeout.duration(),
                 std::chrono::milliseconds(hello.silence_timeout_ms()));
  if (!options_->speaks_first)
    SendControl(Frame::kHello, MakeHello(node(), *options_, login.rights.get()));

  Followup followup;
  lock_.lock();
  if (hello.max_message_bytes() != 0) references_.LimitPayloads(hello.max_message_bytes());
  SetPeer(login.role, *rights_.emplace_back(login.rights));
  budget_.SetAccount(login.account);
  state_ = State::kOpen;
  if (!said_goodbye_) outgoing_.Open(followup);
  UnlockAndFinish(followup);
  WantTimer();
  const auto opened = std::exchange(options_->opened, nullptr);
  if (!options_->introduced) options_.reset();
  if (opened) opened(*this);
}

// Calls from the peer.

void Session::OnCall(const proto::CallFrame& frame, Clock::time_point now) {
  CallPtr call = preamble_.MakeCall(frame, node(), *this, now);
  std::optional<Error> unreadable = part_reader_.Take(frame.flags, call->arguments());
  Ref target;
  Followup followup;
  bool overloaded = false;
  lock_.lock();
  try {
    if (!frame.references.empty())
      references_.ReadList(frame.references, call->arguments().references);
    target = references_.TargetOf(frame);
    if (call->promise()) references_.KeepPromise(frame.promise, call->promise());
    overloaded = incoming_.full();
    incoming_.Add(frame.id, *call);
  } catch (...) {
    lock_.unlock();
    throw;
  }
  flood_meter_.NoteCall(incoming_.unanswered() -
                        (call->message().is_await() ? 0 : incoming_.awaits()));
  followup.NoteDeadline(call->deadline());
  UnlockAndFinish(followup);
  preamble_.RestoreGuards(node().membrane(), call->arguments().references);

  if (IsReturningBarrier(*call)) [[unlikely]] {
    call->Answer({}, {});
  } else if (unreadable) [[unlikely]] {
    call->Reject(*std::move(unreadable));
  } else if (frame.depth > proto::kMaxDepth) {
    call->Reject(calls::TooDeep());
  } else if (overloaded) {
    call->Reject(
        Error(Code::kOverloaded, "this connection's unanswered calls exceed the limit of 128 MiB"));
  } else if (!target) {
    call->Reject(calls::ObjectGone());
  } else if (refusing_.load(std::memory_order_relaxed) && frame.depth == 0 && !call->is_barrier()) {
    // A nested call is let in, as one of the running calls may be waiting for it.
    call->Reject(calls::ObjectGone("its node is closing"));
  } else {
    Dispatch(std::move(target), std::move(call));
    return;
  }
  calls::Drop(std::move(target));
}

void Session::Answer(std::uint32_t id, calls::Call& call, std::string_view result,
                     std::span<const Ref> references, const Error* error) {
  if (error == nullptr && call.result_payload().is_extended()) [[unlikely]] {
    call.KeepResult(result);
    const Result<void> adapted =
        Adapt(call.result_payload(), {&call.message().signature().result, 1});
    if (!adapted.ok()) {
      const Error refusal = Error(adapted.error()).Within("the result").With(Ran::kMaybe);
      return Answer(id, call, {}, {}, &refusal);
    }
    result = call.result_payload().bytes.view();
  } else if (PartQueue::IsLarge(result.size())) [[unlikely]] {
    result = call.KeepResult(result);  // Any copy is made before the lock is taken.
  }
  std::vector<Ref> leaving;
  if (!references.empty()) leaving = node().membrane().Leaving(references, *this);
  CallPtr answered;
  Followup followup;
  lock_.lock();
  if (!incoming_.Has(id, call)) [[unlikely]] {
    // It has been answered, or cancelled by the connection's end.
  } else if (ended()) [[unlikely]] {
    answered = incoming_.Remove(id);
    SetCharge(HeldBytes());
  } else {
    answered =
        error != nullptr ? incoming_.Fail(id, *error) : incoming_.Answer(id, result, leaving);
    // Unless another answer is coming to share the write.
    followup.WantWrite(incoming_.unanswered() == incoming_.awaits() ? Urgency::kNow
                                                                    : Urgency::kSoon);
  }
  UnlockAndFinish(followup);
}

void Session::ReportWaiting(std::uint32_t id, const calls::Call& call, const std::string& reason) {
  wire::Waiting waiting;
  waiting.set_id(id);
  waiting.set_reason(reason);
  SendControl(Frame::kWaiting, waiting, &call, id);
}

void Session::ReportTiming(std::uint32_t id, const calls::Call& call, wire::Timing timing) {
  timing.set_id(id);
  SendControl(Frame::kTiming, timing, &call, id);
}

// Calls to the peer.

bool Session::Start(Import& import, bool gone, CallPtr call, calls::WhenFull when_full) {
  if (liveness_.IsOverdue(io::CoarseNow())) [[unlikely]]
    ProbePeer();
  if (call->arguments().is_extended()) [[unlikely]] {
    const Result<void> adapted = Adapt(call->arguments(), call->message().signature().arguments);
    if (!adapted.ok()) return call->Reject(adapted.error()), true;
  }
  std::vector<Ref> leaving;
  if (!call->arguments().references.empty())
    leaving = node().membrane().Leaving(call->arguments().references, *this);
  Followup followup;
  bool taken = true;
  lock_.lock();
  // A barrier follows the calls before it, or waits with them for the connection's end.
  if (ended() || ((gone || said_goodbye_) && !call->is_barrier())) [[unlikely]] {
    followup.Reject(
        std::move(call),
        ended() ? calls::ObjectGone("its connection ended: " + *end_reason_) : calls::ObjectGone());
  } else if (when_full == calls::WhenFull::kRefuse && import.window_full()) [[unlikely]] {
    import.has_waiting_sender = true;
    taken = false;
  } else {
    outgoing_.Start(import, std::move(call), leaving, followup);
  }
  UnlockAndFinish(followup);
  return taken;
}

Result<void> Session::Adapt(proto::Payload& payload, proto::Types types) {
  if (ended()) return {};
  if (!open() || !peer_.takes_blocks) return MakePlain(payload, types, name());
  if (!payload.blocks.empty() && !readers_.empty() && !memory_wanted_.exchange(true))
    scheduler_->RunOnIoThread([self = Self()] { self->transport_->WantSharedMemory(); });
  return {};
}

void Session::OnAnswer(const proto::AnswerFrame& frame) {
  std::optional<Error> error;
  if (!frame.error.empty()) error = proto::FromWire(proto::Parse<wire::Error>(frame.error));
  std::vector<Ref> references;
  CallPtr call;
  Followup followup;
  {
    const io::Lock lock(lock_);
    if (!frame.references.empty()) references_.ReadList(frame.references, references);
    call = outgoing_.TakeAnswered(frame.id, followup);
  }
  preamble_.RestoreGuards(node().membrane(), references);
  // A protocol error must not leave the call unended.
  const auto unreadable =
      Try([&] { return part_reader_.Take(frame.flags, call->result_payload()); });
  if (!unreadable.ok() || unreadable.value()) [[unlikely]] {
    error = Error(unreadable.ok() ? *unreadable.value() : unreadable.error())
                .Within("the result")
                .With(Ran::kMaybe);
  }
  if (error) {
    call->MarkUnsent();
    call->result_payload() = {};
    call->Reject(*std::move(error));
  } else {
    call->Answer(
        (frame.flags & wire::IN_PARTS) != 0 ? call->result_payload().bytes.view() : frame.result,
        references);
  }
  calls::Drop(references);
  if (followup.empty()) [[likely]]
    return;
  lock_.lock();
  UnlockAndFinish(followup);
}

void Session::Cancel(std::uint32_t id, const calls::Call& call) {
  Followup followup;
  lock_.lock();
  outgoing_.Cancel(id, call, followup);
  UnlockAndFinish(followup);
}

// References.

Ref Session::RootProxy() {
  io::Lock lock(lock_);
  Ref proxy = references_.RootProxy();
  lock.Unlock();
  if (ended()) calls::RouteOf(proxy)->MarkGone();
  return proxy;
}

std::vector<Ref> Session::Exports() const {
  const io::Lock lock(lock_);
  return references_.Exports();
}

void Session::Revoke(const Ref& object) {
  // An object of another node is kept, so that a barrier can still follow the calls relayed to it.
  const bool lets_go = calls::NextHop(object) == nullptr;
  Followup followup;
  lock_.lock();
  references_.Revoke(object, lets_go, followup);
  UnlockAndFinish(followup);
}

void Session::OnProxyDestroyed(Import& import, const internal::Object* proxy) {
  Followup followup;
  lock_.lock();
  references_.OnProxyDestroyed(import, proxy, followup);
  UnlockAndFinish(followup);
}

void Session::Introduce(const wire::Introduce& introduction, io::Descriptor socket) {
  if (!transport_->SendDescriptor(std::move(socket), io::IfRefused::kFail))
    throw Error(Code::kOverloaded, name() + " is not reading");
  SendControl(Frame::kIntroduce, introduction);
}

// Output.

void Session::SendControl(proto::FrameKind kind, const google::protobuf::MessageLite& body,
                          const calls::Call* about, std::uint32_t id) {
  Followup followup;
  lock_.lock();
  if (!ended() && !said_goodbye_ && (about == nullptr || incoming_.Has(id, *about))) {
    proto::Write(kind, body, output_.frames());
    said_goodbye_ = kind == Frame::kGoodbye;
    if (said_goodbye_) outgoing_.StopWriting();
    followup.WantWrite(said_goodbye_ || kind == Frame::kHello ? Urgency::kNow : Urgency::kSoon);
  }
  UnlockAndFinish(followup);
}

bool Session::TakeOutput(Frames& empty) {
  const io::Lock lock(lock_);
  const bool has_parts = !parts_.empty() && !said_goodbye_;
  if (has_parts) [[unlikely]]
    parts_.WriteParts();
  output_.MoveTo(empty);
  return has_parts;
}

void Session::ContinueParts() {
  std::list<PartQueue::Item> finished;  // Their payloads are freed outside the lock.
  Followup followup;
  lock_.lock();
  while (std::optional<PartQueue::Item> taken = parts_.TakeFinished()) {
    PartQueue::Item& item = finished.emplace_back(*std::move(taken));
    const calls::Call& call = *item.outgoing.call;
    item.outgoing.target != nullptr ? outgoing_.Finish(item, followup)
                                    : incoming_.Finish(item, followup);
    // So that the peer lets go of any parts that no frame has taken.
    if (item.begun && call.interrupted()) output_.WritePart({.first = true}, {});
  }
  outgoing_.SendBacklog(followup);
  followup.LeaveWriteToCaller();
  UnlockAndFinish(followup);
}

void Session::UnlockAndFinish(Followup& followup) {
  if (budget_.account() != nullptr && budget_.IsWorthReporting(HeldBytes())) [[unlikely]]
    SetCharge(HeldBytes());
  const bool wants_timer = followup.earliest_deadline() < timer_due_;
  if (wants_timer) timer_due_ = followup.earliest_deadline();
  const std::size_t unwritten = output_.size();
  lock_.unlock();

  followup.Run(node(), *this);
  if (followup.write()) writer_.Request(*followup.write(), unwritten);
  if (wants_timer) WantTimer();
  if (refusing_.load(std::memory_order_relaxed)) [[unlikely]]
    node().connections().changed().Notify();
}

// Time.

void Session::ProbePeer() {
  const Ref root = RootProxy();
  const CallPtr probe = calls::MakeBarrier(node(), root, {});
  io::Lock lock(lock_);
  const bool holds = outgoing_.HoldBehind(*probe);
  liveness_.Excuse();
  lock.Unlock();
  if (holds) Dispatch(root, probe);
}

void Session::WantTimer() {
  if (!timer_wanted_.exchange(true))
    scheduler_->RunOnIoThread([self = Self()] { self->OnTimer(); });
}

void Session::OnTimer() {
  timer_wanted_ = false;
  if (ended()) return;
  const Clock::time_point now = io::Now();
  if (liveness_.IsOverdue(now)) ProbePeer();
  const Result<bool> period_ended = liveness_.Check(now);
  if (!period_ended.ok()) return Fail(period_ended.error());
  reader_.Trim();
  proto::Buffer::FreeSpares(proto::Buffer::Spares::kIdle);
  input_bytes_ = InputBytes();

  DeadlineScan scan(now);
  io::Lock lock(lock_);
  const bool has_news = !said_goodbye_ && blocks_.ForgetFreed();
  const bool needs_heartbeat = has_news || (period_ended.value() && output_.TakeWasSilent());
  const bool left_unread = output_.size() > 2 * IncomingCalls::kMostUnreadBytes;
  if (period_ended.value()) SetCharge(HeldBytes());
  outgoing_.ForEachSlot(std::ref(scan));
  incoming_.ForEachSlot(std::ref(scan));
  timer_due_ = scan.Next(liveness_.next_check());
  scheduler_->timers().Cancel(timer_);
  timer_ = scheduler_->timers().Add(timer_due_, [this] { OnTimer(); });
  lock.Unlock();

  scan.InterruptLate();
  if (needs_heartbeat) SendControl(Frame::kHeartbeat, wire::Heartbeat());
  if (left_unread) Fail(Error(Code::kOverloaded, "the peer has left more than 512 MiB unread"));
}

// The end.

void Session::SayGoodbye() { SendControl(Frame::kGoodbye, wire::Goodbye()); }

void Session::Cut(const Error& reason) {
  if (!cut_.exchange(true))
    scheduler_->RunOnIoThread([self = Self(), reason] { self->Fail(reason); });
}

void Session::Fail(const Error& reason) {
  wire::Goodbye goodbye;
  *goodbye.mutable_error() = proto::ToWire(reason);
  SendControl(Frame::kGoodbye, goodbye);
  End(reason);
}

void Session::End(const Error& reason) {
  if (ended()) return;
  // The transport may be in the middle of giving it input, so the session must outlast this call.
  const std::shared_ptr<Session> self = Self();
  scheduler_->RunOnIoThread([self] {
    self->options_.reset();
    self->reader_ = {};
    self->part_reader_.Clear();
  });
  Followup followup;
  io::Lock lock(lock_);
  state_ = State::kEnded;
  end_reason_ = std::make_unique<std::string>(reason.message());
  std::list<PartQueue::Item> in_parts = parts_.TakeAll();
  const std::vector<proto::BlockPtr> lent = blocks_.End();
  references_.End(followup);
  incoming_.End(in_parts, followup);
  outgoing_.End(reason.message(), in_parts, followup);
  SetCharge(HeldBytes());
  lock.Unlock();

  writer_.Close();
  transport_->Close();
  scheduler_->timers().Cancel(timer_);
  lock.Relock();
  const Output unwritten = std::exchange(output_, {});
  lock.Unlock();
  // Whoever reacts to a failed call must already find the connection and its objects gone.
  if (const auto ended = std::exchange(ended_, nullptr)) ended(*this, reason);
  followup.Run(node(), *this);
}

// Rights and charges.

bool Session::ExtendRights(const access::RightsPtr& rights) {
  if (role() == PeerRole::kBroker) return true;
  if (!rights->Covers(this->rights())) return false;
  if (this->rights().Covers(*rights)) return true;
  const io::Lock lock(lock_);
  if (role() == PeerRole::kClient) SetPeer(PeerRole::kClient, *rights_.emplace_back(rights));
  return true;
}

void Session::TrustAsBroker() {
  const io::Lock lock(lock_);
  budget_.SetAccount(nullptr);
  SetPeer(PeerRole::kBroker, *access::Rights::OfBroker());
}

std::shared_ptr<access::Account> Session::account() const {
  const io::Lock lock(lock_);
  return budget_.account();
}

std::size_t Session::HeldBytes() const {
  constexpr std::size_t kPerReference = 200;
  if (ended()) return incoming_.held_bytes();
  return output_.held_bytes() + incoming_.held_bytes() + outgoing_.held_bytes() +
         blocks_.lent_bytes() + input_bytes_.load(std::memory_order_relaxed) +
         (references_.export_count() + references_.import_count()) * kPerReference;
}

void Session::SetCharge(std::size_t bytes) {
  if (!budget_.Set(bytes)) node().ShedSoon(budget_.account());
}

std::size_t Session::Recharge() {
  const io::Lock lock(lock_);
  SetCharge(HeldBytes());
  return HeldBytes();
}

SessionStats Session::Stats() const {
  const io::Lock lock(lock_);
  const std::size_t queued =
      output_.size() + outgoing_.backlog_bytes() + incoming_.large_result_bytes();
  return {.exports = references_.export_count(),
          .imports = references_.import_count(),
          .unanswered_sent = outgoing_.unanswered(),
          .unanswered_received = incoming_.unanswered(),
          .unsent_calls = outgoing_.unsent(),
          .queued_bytes = queued,
          .held_bytes = HeldBytes(),
          .calls_ever_received = incoming_.ever_received(),
          .bytes_in = bytes_in_,
          .bytes_out = writer_.bytes_written(),
          .in_shared_memory = transport_->reads_memory() && transport_->writes_memory(),
          .flushed = queued == 0 && !writer_.blocked()};
}

}  // namespace objwire::session
