// The reading end of a stream.
#include "objwire/client/calls/send.h"
#include "objwire/client/feeds/inbox.h"
#include "objwire/client/feeds/messages.h"
#include "objwire/client/feeds/stream_source.h"
#include "objwire/client/io/revocable.h"
#include "objwire/proto/frame.h"

namespace objwire::feeds {
namespace {

Error Cancelled() { return {Code::kCancelled, "the stream was cancelled", Ran::kMaybe}; }

// It opens the stream at the first read. Cancel is for any thread, and the rest for one at a time.
class StreamReader final : public internal::StreamInput,
                           public std::enable_shared_from_this<StreamReader> {
 public:
  StreamReader(Ref source, const Type& list_type)
      : source_(std::move(source)),
        list_type_(list_type),
        inbox_(std::make_shared<Inbox>(NodeOf(source_))) {}
  ~StreamReader() override {
    if (opened_) Close(Cancelled());
    calls::Drop(std::move(source_));
  }

  const Ref& source() const override { return source_; }
  void SetTimeout(Timeout timeout) override { timeout_ = timeout.duration(); }

  Outcome TryRead(void* list) override {
    if (inbox_->node() != nullptr) inbox_->node()->ThrowIfForked();
    Open();
    if (cancelled() && !has_ended_) Finish(Cancelled());
    if (misfit_ && !has_ended_) Finish(misfit_);
    if (!has_ended_) {
      std::optional<Error> end;
      const std::optional<Inbox::Arrival> arrival = inbox_->Take(end);
      was_empty_ = !arrival && !end;
      if (was_empty_) return Outcome::kNotYet;
      waiting_since_->store(kNotWaiting, std::memory_order_relaxed);
      const Result<bool> has_items = arrival ? Try([&] { return Decode(*arrival, list); }) : *end;
      if (has_items.ok() && has_items.value()) {
        const calls::Yield lets_others_in(calls::Yield::If::kAlways);
        return Outcome::kItems;
      }
      Finish(has_items.ok() ? std::nullopt : std::optional(has_items.error()));
    }
    if (failure_) throw Error(*failure_);
    return Outcome::kEnded;
  }

  void Wait() override {
    const calls::Yield yield(calls::Yield::If::kAlways);
    const std::stop_token stop = CallScope::StopToken();
    const std::optional<Clock::duration> patience = Patience();
    if (!inbox_->Wait(patience ? io::Deadline(io::Now() + *patience) : std::nullopt, stop))
      inbox_->End(stop.stop_requested() ? Cancelled() : Silent());
  }

  void WhenReady(std::function<void()> ready) override {
    const std::shared_ptr<calls::NodeContext>& node = inbox_->node();
    waiting_since_->store(io::Now());
    if (node != nullptr && !std::exchange(has_timer_, true)) {
      SilenceTimer{inbox_, waiting_since_, Patience().value()}();
    }
    inbox_->WhenReady(std::move(ready));
  }

  void Cancel() override {
    if (cancelled_.exchange(true)) return;
    // The writer of a stream that was never read is told too.
    Open();
    Close(Cancelled());
  }

  Handle Drive(std::function<bool()> step) override {
    const auto goes_on = std::make_shared<bool>(true);
    const auto guarded =
        std::make_shared<io::Revocable<>>([step = std::move(step), goes_on] { *goes_on = step(); });
    Open();
    Continue(guarded, goes_on);
    return Handle([guarded, self = shared_from_this()] {
      guarded->Revoke();
      self->Cancel();
    });
  }

 private:
  using Since = std::shared_ptr<std::atomic<Clock::time_point>>;
  static constexpr Clock::time_point kNotWaiting = Clock::time_point::max();

  // Ends the inbox once a read has waited too long. It goes on for as long as the inbox is there.
  struct SilenceTimer {
    void operator()() const {
      const std::shared_ptr<Inbox> alive = inbox.lock();
      if (alive == nullptr) return;
      const Clock::time_point now = io::Now();
      const Clock::duration left = patience - (now - std::min(since->load(), now));
      if (left <= Clock::duration::zero() && !alive->ready()) return alive->End(Silent());
      alive->node()->scheduler().RunOnIoThread(
          *this, std::max<Clock::duration>(left, std::chrono::milliseconds(10)));
    }
    std::weak_ptr<Inbox> inbox;
    Since since;
    Clock::duration patience;
  };

  static Error Silent() {
    return {Code::kDeadline, "nothing came before the deadline", Ran::kMaybe};
  }
  static std::shared_ptr<calls::NodeContext> NodeOf(const Ref& source) {
    const calls::Route* route = calls::RouteOf(source);
    return route != nullptr ? route->node().shared_from_this() : nullptr;
  }

  // Empty for a stream of this process, unless it has been given a timeout.
  std::optional<Clock::duration> Patience() const {
    const calls::Route* route = calls::RouteOf(source_);
    if (timeout_ || route == nullptr) return timeout_;
    return route->patience().value_or(route->node().options().call_timeout.duration());
  }

  void Open() {
    if (opened_.load(std::memory_order_relaxed) || opened_.exchange(true)) return;
    if (inbox_->node() != nullptr) return OpenRemote(*inbox_->node());
    const Result<void> opened = Try([this] {
      const std::shared_ptr<StreamSource> local = StreamSource::Of(source_);
      if (local == nullptr) throw Error(Code::kBadArguments, "the object is not a stream");
      local->Open(list_type_.item(), [weak = std::weak_ptr(inbox_)](Batch batch, Handle taken) {
        Inbox::Arrival arrival{batch.message, nullptr, std::move(taken), std::move(batch.payload)};
        if (const auto inbox = weak.lock()) inbox->Add(arrival);
      });
      owns_local_source_ = true;
    });
    if (!opened.ok()) inbox_->End(opened.error());
  }

  void OpenRemote(calls::NodeContext& node) {
    const Ref sink = inbox_->MakeSink();
    const internal::Key& key = KeyWithSink("objwire.open:", TypeOf<void>(), {}, list_type_, {});
    // The sink is kept until the answer, so that a refusal is the first reason that the inbox has.
    calls::Call::WhenEnded(
        calls::SendInternal(node, source_, key, internal::Addresses(sink).data(), std::nullopt),
        [inbox = inbox_, sink](const calls::Call& call) {
          if (call.error() != nullptr) inbox->End(*call.error());
        });
    if (const auto patience = calls::RouteOf(source_)->patience())
      ReportReading(std::max<Clock::duration>(*patience / 16, std::chrono::milliseconds(10)));
    // A node that is closing waits for its answers, which nobody may be about to give.
    when_closing_.emplace(node.closing_token(), [inbox = inbox_] {
      inbox->AnswerAll(Error(Code::kGone, "this node is closed", Ran::kMaybe));
    });
  }

  // False at the end. Throws the stream's error.
  bool Decode(const Inbox::Arrival& arrival, void* list) {
    const bool is_end = arrival.message->name() == kEndSelector;
    std::uint64_t number = 0;
    std::optional<wire::Error> error;
    if (is_end) DecodeBatch(*arrival.message, arrival.payload, TypeOf<decltype(error)>(), &error);
    if (error) throw proto::FromWire(*error).With(Ran::kMaybe);
    for (proto::Reader in(arrival.payload.bytes.view()); !in.done();) {
      const std::uint64_t tag = in.Varint();
      tag == proto::Tag(2, proto::WireType::kVarint) ? void(number = in.Varint()) : in.Skip(tag);
    }
    if (number != ++batches_)
      throw Error(Code::kPeerLost, "some of its items were refused on their way", Ran::kMaybe);
    if (!is_end) DecodeItems(arrival, list);
    return !is_end;
  }

  // An item that does not fit ends the stream, but only after those before it.
  void DecodeItems(const Inbox::Arrival& arrival, void* list) {
    const Result<void> all =
        Try([&] { DecodeBatch(*arrival.message, arrival.payload, list_type_, list); });
    if (all.ok()) return;
    misfit_ = Error(all.error()).Within("its next item");
    Unbox(Value::List(), list_type_, list);
    if (all.error().code() == Code::kBadArguments)
      static_cast<void>(
          Try([&] { DecodeWhatFits(*arrival.message, arrival.payload, list_type_, list); }));
  }

  // A batch is answered when it is taken, and its items may take long to work through. So a writer
  // whose call ends on silence is told now and then that they are still being read.
  void ReportReading(Clock::duration period) {
    inbox_->node()->scheduler().Post(
        [weak = weak_from_this(), period] {
          const auto self = weak.lock();
          if (self == nullptr || self->inbox_->node()->closing()) return;
          if (self->has_read_.exchange(false))
            calls::SendTyped<void, "objwire.reading">(*self->inbox_->node(), self->source_,
                                                      std::nullopt);
          self->ReportReading(period);
        },
        period);
  }

  void Finish(std::optional<Error> failure) {
    has_ended_ = true;
    if (const calls::Route* route = calls::RouteOf(source_); failure && route != nullptr) {
      const char* const selector = route->stream_selector();
      const std::string of = selector != nullptr ? "of " + Printable(selector) + " " : "";
      failure = std::move(*failure)
                    .Within("[the stream " + of + "from " + route->Name() + "]")
                    .AsRemote();
    }
    failure_ = std::move(failure);
    Close(Cancelled());
  }

  void Close(const Error& reason) {
    if (owns_local_source_) StreamSource::Of(source_)->Cancel();
    inbox_->Close(reason);
  }

  // A task goes on until a read finds nothing there.
  void Continue(const std::shared_ptr<io::Revocable<>>& step,
                const std::shared_ptr<bool>& goes_on) {
    WhenReady([self = shared_from_this(), step, goes_on] {
      for (self->was_empty_ = false; !self->was_empty_;) {
        *goes_on = false;
        (*step)();
        if (!*goes_on) return;
      }
      self->Continue(step, goes_on);
    });
  }

  Ref source_;
  const Type& list_type_;
  const std::shared_ptr<Inbox> inbox_;
  std::atomic<bool> opened_{false};
  std::atomic<bool> owns_local_source_{false};
  std::optional<std::stop_callback<std::function<void()>>> when_closing_;
  std::optional<Clock::duration> timeout_;
  std::uint32_t batches_ = 0;
  bool was_empty_ = false;  // At the last TryRead.
  bool has_ended_ = false;
  std::optional<Error> failure_;
  std::optional<Error> misfit_;  // It follows the items that have been given.
  const Since waiting_since_ = std::make_shared<std::atomic<Clock::time_point>>(kNotWaiting);
  bool has_timer_ = false;
};

}  // namespace
}  // namespace objwire::feeds

std::shared_ptr<objwire::internal::StreamInput> objwire::internal::StreamInput::Of(
    Ref source, const Type& list_type) {
  return std::make_shared<feeds::StreamReader>(std::move(source), list_type);
}
