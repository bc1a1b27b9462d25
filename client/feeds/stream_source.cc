#include "objwire/client/feeds/stream_source.h"

#include "objwire/client/calls/permission.h"
#include "objwire/client/calls/route.h"
#include "objwire/client/calls/streaming.h"
#include "objwire/client/feeds/messages.h"
#include "objwire/client/feeds/open_feeds.h"
#include "objwire/client/feeds/watchers.h"
#include "objwire/proto/frame.h"

namespace objwire::feeds {
namespace {

struct SourceObject : calls::StreamObject {
  std::shared_ptr<StreamSource> source;
  Handle when_released;
};

// What the program's writers share.
class Output final : public internal::StreamOutput {
 public:
  explicit Output(std::shared_ptr<StreamSource> source) : source_(std::move(source)) {}
  ~Output() override {
    const Error dropped = Error::Raised("the stream's writer was dropped before it was closed");
    source_->End(&dropped);
  }

  bool Add(const void* item) override { return source_->Add(item); }
  void WaitForRoom() override { source_->WaitForRoom(); }
  void WhenRoom(Reply<void> reply) override { source_->WhenRoom(std::move(reply)); }
  void End(const Error* error) override { source_->End(error); }
  std::stop_token stop_token() const override { return source_->stop_token(); }
  Readers readers() const override { return source_->readers(); }

 private:
  const std::shared_ptr<StreamSource> source_;
};

// The producer runs as its creator's caller, and keeps the object that made it alive.
StreamSource::Producer InPresentScope(StreamSource::Producer producer) {
  calls::Call* const call = calls::Call::Current();
  const auto& caller = CallScope::context().caller;
  return [producer = std::move(producer),
          caller = caller ? std::optional<std::string>(*caller) : std::nullopt,
          object = call != nullptr ? call->execution().target() : nullptr](const auto& output) {
    const CallScope scope(nullptr, {.caller = caller, .stop = output->stop_token()});
    const Result<void> result = Try([&] { producer(output); });
    output->End(result.ok() ? nullptr : &result.error());
  };
}

}  // namespace

void StreamSource::DeclareBuiltins() {
  calls::StreamObject::Definition();
  calls::Permissions& all = calls::Permissions::OfBuiltins();
  Builder<SourceObject> builder = Define<SourceObject, calls::StreamObject>("objwire.Stream");
  // Whoever holds a stream was given it in order to read it.
  all.Declare(
      builder, "objwire.open:", calls::kAnyPeer,
      [](const SourceObject& self, const Ref& sink) { self.source->Open(sink); }, kThreadSafe);
  all.Declare(
      builder, "objwire.reading", calls::kAnyPeer,
      [](const SourceObject& self) { self.source->OnMoved(); }, kThreadSafe);
  for (const std::string_view selector : {kItemsSelector, kEndSelector})
    all.Declare(selector, calls::kAnyPeer);
}

std::shared_ptr<StreamSource> StreamSource::Of(const Ref& object) {
  const SourceObject* inside = object.If<SourceObject>();
  return inside != nullptr ? inside->source : nullptr;
}

Ref StreamSource::Make(const Type& item_type, Producer producer,
                       std::shared_ptr<StreamSource>& made) {
  InstallBuiltins();
  made = std::make_shared<StreamSource>();
  const std::weak_ptr<StreamSource> weak = made;
  made->item_type_ = &item_type;
  made->message_ = &ItemsMessage(item_type);
  const auto failed = [weak](const Error& error, const Batch& emptied) {
    const auto self = weak.lock();
    if (self != nullptr) emptied.message == self->message_ ? self->Fail(error) : self->Cancel();
  };
  const auto moved = [weak] {
    if (const auto self = weak.lock()) self->OnMoved();
  };
  made->feed_ =
      std::make_shared<Feed>(Feed::kOfStream, Delivery::kLossless, Feed::Events{failed, moved});
  if (const io::Lock lock(made->mutex_); producer)
    made->producer_ = InPresentScope(std::move(producer));
  return New<SourceObject>(
      SourceObject{{made->last_moved_}, made, Handle([source = made] { source->Cancel(); })});
}

void StreamSource::Claim(const Type& wanted) {
  if (const internal::Match match(*item_type_, wanted); !match.refusal().empty()) {
    throw Error(Code::kBadArguments, match.refusal())
        .Within("a stream of " + ToString(*item_type_) + " was read as one of " + ToString(wanted));
  }
  if (opened_.exchange(true))
    throw Error(Code::kMisuse, "a stream has one reader, and this one is being read");
  last_moved_->store(io::Now());
}

void StreamSource::Open(const Type& wanted, Feed::LocalSink sink) {
  Claim(wanted);
  feed_->Attach(std::move(sink));
  StartProducer(nullptr);
}

void StreamSource::Open(const Ref& sink) {
  const calls::Call* call = calls::Call::Current();
  calls::Route* const route = calls::RouteOf(sink);
  if (call == nullptr || route == nullptr)
    throw Error(Code::kMisuse, "a stream is opened by reading it");
  const std::shared_ptr<access::Account> payer = call->Payer();
  std::vector<Handle> handles;
  handles.push_back(payer->Take(access::Item::kStreams));
  const Type* wanted = ItemTakenBy(*call->message().signature().arguments.at(0));
  Claim(wanted != nullptr ? *wanted : TypeOf<Value>());
  handles.push_back(ListOpenFeed(call->node(), feed_, nullptr));
  handles.push_back(route->WhenGone([weak = weak_from_this()] {
    if (const auto self = weak.lock()) self->Cancel();
  }));
  if (const io::Lock lock(mutex_); !route->gone()) while_open_.swap(handles);
  feed_->Attach(call->node(), sink, payer, false);
  StartProducer(&call->node());
}

void StreamSource::StartProducer(const calls::NodeContext* node) {
  io::Lock lock(mutex_);
  Producer producer = std::exchange(producer_, nullptr);
  lock.Unlock();
  if (!producer) return OnMoved();
  const Result<void> started = Try([&] {
    io::Environment::Current().StartThread(
        [self = shared_from_this(), producer = std::move(producer),
         listed =
             std::make_shared<Handle>(node != nullptr ? ListProducer(*node) : Handle())]() mutable {
          std::exchange(producer, nullptr)(std::make_shared<Output>(self));
          listed->Reset();
        });
  });
  if (!started.ok())
    Fail(Error(Code::kOverloaded,
               "no thread could be started for the stream: " + started.error().message()));
}

bool StreamSource::Add(const void* item) {
  ThrowIfStopped();
  if (ended_) throw Error(Code::kMisuse, "this stream has been closed");
  proto::Buffer& spare = calls::CallingThread::Current().spare_buffer;
  proto::Payload encoded{std::move(spare)};
  proto::EncodeItem(1, *item_type_, item, encoded, this);
  const bool has_room = feed_->Push({*message_, encoded, Entry::Form::kItem});
  encoded.bytes.Clear(std::size_t{256} << 10);
  spare = std::move(encoded.bytes);
  return has_room;
}

void StreamSource::WaitForRoom() {
  const calls::Yield yield(calls::Yield::If::kAlways);
  const bool has_room = feed_->WaitForRoom(std::nullopt, CallScope::StopToken());
  ThrowIfStopped();
  if (!has_room)
    throw Error(Code::kCancelled, "the wait for the stream's reader was cancelled", Ran::kMaybe);
}

void StreamSource::WhenRoom(Reply<void> reply) {
  io::Lock lock(mutex_);
  waiting_.push_back(std::move(reply));
  lock.Unlock();
  OnMoved();
}

void StreamSource::OnMoved() {
  if (opened_) last_moved_->store(io::Now(), std::memory_order_relaxed);
  io::Lock lock(mutex_);
  if (waiting_.empty() || !feed_->HasRoom()) return;
  const auto answer = [replies =
                           std::make_shared<std::vector<Reply<void>>>(std::exchange(waiting_, {})),
                       failure = stopped_because_] {
    for (Reply<void>& reply : *replies) failure ? reply.Fail(*failure) : reply.Send();
  };
  lock.Unlock();
  const std::shared_ptr<calls::NodeContext> node = feed_->node();
  node != nullptr ? node->Execute(answer) : answer();
}

void StreamSource::End(const Error* error) {
  if (!ended_.exchange(true)) SendEnd(error);
}

void StreamSource::SendEnd(const Error* error) {
  proto::Payload encoded;
  if (error != nullptr) {
    // As for a method: the failure of a call that the writer made is not the stream's own.
    const wire::Error wired =
        proto::ToWire(Error(*error).With(error->remote() ? Code::kRaised : error->code()));
    proto::EncodeItem(1, TypeOf<wire::Error>(), &wired, encoded, nullptr);
  }
  feed_->Push({EndMessage(), encoded, Entry::Form::kItem});
}

void StreamSource::Fail(const Error& error) {
  const Error own = Error(error.code(), error.message(), Ran::kMaybe);
  ended_ = true;
  Stop(own);
  SendEnd(&own);
}

void StreamSource::Cancel() {
  feed_->Stop();
  Stop(Error(Code::kCancelled, "the stream's reader has cancelled it, or has gone", Ran::kMaybe));
  std::vector<Handle> handles;
  const io::Lock lock(mutex_);
  handles.swap(while_open_);
}

void StreamSource::Stop(const Error& reason) {
  io::Lock lock(mutex_);
  if (!stopped_because_) stopped_because_ = reason;
  lock.Unlock();
  stop_.request_stop();
  feed_->DropBacklog();
  OnMoved();
}

void StreamSource::ThrowIfStopped() const {
  if (!stop_.stop_requested()) return;
  const io::Lock lock(mutex_);
  throw Error(stopped_because_.value());
}

}  // namespace objwire::feeds

std::shared_ptr<objwire::internal::StreamOutput> objwire::internal::StreamOutput::Make(
    const Type& item_type, Ref& source,
    std::function<void(const std::shared_ptr<StreamOutput>&)> producer) {
  const bool has_producer = static_cast<bool>(producer);
  std::shared_ptr<feeds::StreamSource> made;
  source = feeds::StreamSource::Make(item_type, std::move(producer), made);
  return has_producer ? nullptr : std::make_shared<feeds::Output>(std::move(made));
}
