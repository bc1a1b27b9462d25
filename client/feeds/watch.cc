#include "objwire/client/feeds/watch.h"

#include <algorithm>

#include "objwire/client/calls/permission.h"
#include "objwire/client/calls/route.h"
#include "objwire/client/feeds/messages.h"
#include "objwire/client/feeds/open_feeds.h"
#include "objwire/client/io/log.h"

namespace objwire::feeds {
namespace {

using internal::UpdateMarks;
using proto::Tag;
using proto::WireType;

// So that a warm emit allocates nothing.
proto::Buffer& SpareBuffer() { return calls::CallingThread::Current().spare_buffer; }

// Its members go in the reverse of this order.
struct Subscribed {
  Ref source;
  std::shared_ptr<Watch> watch;
  bool allows_lossless;
  Handle stop;
  Handle registration;
};

// What may be nil would be taken for no value at all by a receiver that converts it.
bool MustBeBoxed(const Type& own) {
  const Type& type = own.on_wire();
  const bool may_be_none = type.kind == Kind::kVariant &&
                           std::ranges::contains(type.fields, internal::kNoneName, &Field::name);
  return type.kind == Kind::kVoid || type.kind == Kind::kOptional || type.kind == Kind::kValue ||
         may_be_none || type.layout.get_ref != nullptr;
}

// Boxing the others is left to the subscribers who want that.
bool IsQuickToBox(const Type& type) {
  return type.fields.empty() && type.kind != Kind::kBytes && type.kind != Kind::kArray;
}

void LogLoss(std::string_view key, const Error& error) {
  io::LogWarning("an update of " + std::string(key) + " was lost: " + error.message());
}

}  // namespace

Publication::~Publication() {
  constexpr std::size_t kKeptBytes = std::size_t{256} << 10;
  for (Encoded* encoded : {&typed_, &boxed_}) {
    proto::Buffer& bytes = encoded->payload.bytes;
    if (encoded->message == nullptr) continue;
    calls::Drop(encoded->payload.references);
    bytes.Clear(kKeptBytes);
    if (bytes.capacity() > SpareBuffer().capacity()) bytes.swap(SpareBuffer());
  }
}

Readers ReadersAmong(std::span<const std::shared_ptr<Watch>> watches) {
  std::vector<std::uint64_t> connections;
  for (const std::shared_ptr<Watch>& watch : watches)
    connections.append_range(watch->readers().connections());
  return Readers(std::move(connections));
}

void Publication::Encode(const Type* type, const void* value, Encoded& into) {
  proto::Buffer& out = into.payload.bytes;
  out.swap(SpareBuffer());
  out.Varint(Tag(kKeyField, WireType::kDelimited));
  out.Delimited(key_);
  const std::size_t before_value = out.size();
  try {
    into.message = &UpdatesMessage(type != nullptr ? *type : TypeOf<Value>());
    if (type != nullptr) proto::EncodeItem(kValueField, *type, value, into.payload, this);
  } catch (const Error& error) {
    LogLoss(key_, error);
    out.Commit(out.data() + before_value);
    into.payload.ClearBlocks();
    into.message = &UpdatesMessage(TypeOf<Value>());
    type = nullptr;
  }
  if (type == nullptr) into.form = Entry::Form::kOnlyGap;
  if (gap_ || type == nullptr) {
    out.Varint(Tag(kGapField, WireType::kVarint));
    out.Varint(1);
  }
  const bool nil =
      type != nullptr && type->kind == Kind::kValue && internal::Cast<Value>(value).is_nil();
  if (nil || last_) {
    out.Varint(Tag(kNoteField, WireType::kVarint));
    out.Varint(last_ ? UpdateMarks::kLast : UpdateMarks::kNil);
  }
}

Entry Publication::EntryFor(const Watch& watch) {
  const bool boxes = type_ != nullptr && type_->kind != Kind::kValue &&
                     (watch.takes_ == Watch::Takes::kReleasedForm || MustBeBoxed(*type_) ||
                      (watch.takes_ == Watch::Takes::kValues && IsQuickToBox(*type_)));
  Encoded& encoded = boxes ? boxed_ : typed_;
  if (encoded.message == nullptr && boxes) {
    const Result<Value> boxed = Try([this] { return Box(*type_, value_); });
    if (!boxed.ok()) LogLoss(key_, boxed.error());
    boxed.ok() ? Encode(&TypeOf<Value>(), &boxed.value(), encoded)
               : Encode(nullptr, nullptr, encoded);
  } else if (encoded.message == nullptr) {
    Encode(type_, value_, encoded);
  }
  return {*encoded.message, encoded.payload, encoded.form, key_};
}

void Publication::SendTo(std::span<const std::shared_ptr<Watch>> watches) {
  watches_ = watches;
  // Writing to many watches takes so long that each has answered before the next update. Without
  // this, a burst would then cost a write for every update and watch.
  constexpr std::chrono::microseconds kBurstGap{20};
  std::atomic<Clock::time_point>* const last =
      watches.size() > 1 ? &watches.front()->last_published_ : nullptr;
  const bool in_burst =
      last != nullptr && io::Now() - last->load(std::memory_order_relaxed) < kBurstGap;
  std::vector<Watch*> full;
  for (const std::shared_ptr<Watch>& watch : watches) {
    if (watch->finished_.load(std::memory_order_relaxed) && !last_) continue;
    if (!watch->feed_->Push(EntryFor(*watch), in_burst)) full.push_back(watch.get());
  }
  if (last != nullptr) last->store(io::Now(), std::memory_order_relaxed);
  if (full.empty() || last_ || io::Thread::Current().doing_io_for != nullptr) return;
  for (Watch* watch : full) {
    const Clock::duration patience = watch->feed_->node()->options().call_timeout.duration();
    if (watch->feed_->WaitForRoom(patience, {})) continue;
    io::LogWarning("a lossless watch of " + watch->key_ +
                   " has taken nothing for call_timeout, and will have a gap");
    watch->feed_->GiveUpWaiting();
  }
}

std::uint64_t Watch::NextSerial() {
  static constinit std::atomic<std::uint64_t> last{0};
  return ++last;
}

std::shared_ptr<Watch> Watch::To(const Ref& sink, std::string key, const Type& declared) {
  const calls::Call* call = calls::Call::Current();
  if (call == nullptr) throw Error(Code::kMisuse, "watch through Node::Watch");
  // Updates are sent with this node's own rights.
  if (calls::Membrane::Judges(sink))
    throw Error(Code::kDenied, "a watch's sink must be the watcher's own object");
  const auto watch = std::make_shared<Watch>();
  const Type* update = ItemTakenBy(*call->message().signature().arguments.at(1));
  if (update != nullptr && update->fields.size() >= kSequenceField &&
      update->fields[kValueField - 1].type->kind == Kind::kOptional) {
    const Type& wanted = update->fields[kValueField - 1].type->item();
    if (const internal::Match match(declared, wanted); !match.refusal().empty()) {
      throw Error(Code::kBadArguments, match.refusal())
          .Within(Printable(key) + " is " + ToString(declared) + ", but was watched as " +
                  ToString(wanted));
    }
    watch->takes_ = wanted.kind == Kind::kValue ? Takes::kValues : Takes::kTypes;
  }
  const std::shared_ptr<access::Account> payer = call->Payer();
  const std::weak_ptr<Watch> weak = watch;
  watch->key_ = std::move(key);
  watch->charge_ = payer->Take(access::Item::kWatches);
  watch->feed_ = std::make_shared<Feed>(
      Feed::kOfWatch, Delivery::kQueue,
      Feed::Events{.failed = [weak](const Error& error, const Batch& emptied) {
        if (const auto self = weak.lock()) self->OnFailure(error, emptied);
      }});
  watch->feed_->Attach(call->node(), sink, payer, watch->takes_ == Takes::kReleasedForm);
  watch->listing_ = ListOpenFeed(call->node(), watch->feed_, [weak] {
    if (const auto self = weak.lock()) self->Finish();
  });
  return watch;
}

void Watch::Send(const Update& update) {
  const std::shared_ptr<Watch> self = shared_from_this();
  Publication(update).SendTo({&self, 1});
}

bool Watch::SendIfFirst(const Type& type, const void* value, bool gap) {
  const std::shared_ptr<Watch> self = shared_from_this();
  Publication publication(key_, &type, value, gap);
  publication.watches_ = {&self, 1};
  return feed_->PushIfFirst(publication.EntryFor(*this)) == 0;
}

void Watch::Finish() {
  finished_ = true;
  const std::shared_ptr<Watch> self = shared_from_this();
  Publication last(key_, nullptr, nullptr);
  last.last_ = true;
  if (takes_ != Takes::kReleasedForm) last.SendTo({&self, 1});
  feed_->SendAll();
}

void Watch::OnFailure(const Error& error, const Batch& emptied) {
  const bool only_a_gap = emptied.form == Entry::Form::kOnlyGap && emptied.count == 1;
  if (error.code() != Code::kPeerLost && !only_a_gap)
    io::LogWarning("updates were lost: " + error.message());
  if (feed_->MarkGap()) return;
  const auto send_gap = [weak = weak_from_this(), key = emptied.key] {
    const auto self = weak.lock();
    if (self != nullptr) self->finished_ ? self->Finish() : self->Send({key, std::nullopt, true});
  };
  // The pause is for a sink that refuses even that.
  only_a_gap ? feed_->node()->scheduler().RunOnIoThread(send_gap, std::chrono::seconds(1))
             : send_gap();
}

Ref Watch::Subscription(std::shared_ptr<Watch> watch, Handle registration, Ref source,
                        bool allows_lossless) {
  Handle stop([watch] {
    watch->feed_->Stop();
    watch->charge_.Reset();
    watch->listing_.Reset();
  });
  return New<Subscribed>(Subscribed{std::move(source), std::move(watch), allows_lossless,
                                    std::move(stop), std::move(registration)});
}

void Watch::DeclareBuiltins() {
  constexpr calls::Permission kWatch = calls::Needs(wire::Rights::WATCH);
  calls::Permissions& all = calls::Permissions::OfBuiltins();
  Builder<Subscribed> builder = Define<Subscribed>("objwire.Subscription");
  const auto deliver = [](const Subscribed& self, std::uint8_t number) {
    const auto delivery = static_cast<Delivery>(number);
    if (delivery > Delivery::kLossless)
      throw Error(Code::kBadArguments, "that delivery is unknown");
    if (delivery == Delivery::kLossless && !self.allows_lossless) {
      throw Error(Code::kDenied,
                  Printable(self.watch->key_) +
                      " cannot be watched without loss, as its owner has not allowed that");
    }
    self.watch->feed_->SetDelivery(delivery);
  };
  all.Declare(builder, "objwire.deliver:", kWatch, deliver, kThreadSafe);
  all.Declare(
      builder, "objwire.finish", kWatch, [](const Subscribed& self) { self.watch->Finish(); },
      kThreadSafe);
}

}  // namespace objwire::feeds
