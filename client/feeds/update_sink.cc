#include "objwire/client/feeds/update_sink.h"

#include "objwire/client/feeds/messages.h"
#include "objwire/client/io/log.h"
#include "objwire/runtime/internal/memory.h"

namespace objwire::feeds {

std::shared_ptr<UpdateSink> UpdateSink::Make(calls::NodeContext& node, std::string key,
                                             internal::UpdateCallback callback,
                                             std::function<void(UpdateSink&, bool)> ended) {
  auto sink = std::make_shared<UpdateSink>();
  sink->inbox_ = std::make_shared<Inbox>(node.shared_from_this());
  sink->key_ = std::move(key);
  sink->callback_ = std::move(callback);
  sink->ended_ = std::move(ended);
  return sink;
}

UpdateSink& UpdateSink::Start() {
  inbox_->WhenReady([self = shared_from_this()] { self->TakeNext(); });
  return *this;
}

// One batch for each task, so that a busy watch does not keep a thread from other work.
void UpdateSink::TakeNext() {
  std::optional<Error> end;
  std::optional<Inbox::Arrival> arrival = inbox_->Take(end);
  const bool abandoned = inbox_->node()->abandoned();
  const bool was_last = arrival && !abandoned && !Give(*arrival);
  arrival.reset();
  if (!end && !was_last && !abandoned) return void(Start());
  inbox_->Close(Error(Code::kGone, "the watch has ended"));
  if (const auto ended = std::exchange(ended_, nullptr); ended && !abandoned)
    ended(*this, was_last && !has_lost_);
}

bool UpdateSink::Give(Inbox::Arrival& arrival) {
  const CallScope own(arrival.call,
                      {.caller = arrival.call->context().caller, .stop = std::stop_token()});
  const std::uint32_t before = last_sequence_;
  bool goes_on = true;
  const auto give = [this, &goes_on](const Result<void*>& update) {
    if (!update.ok()) {
      io::LogWarning("an update of " + key_ + " was lost: " + update.error().message());
      return GiveGap(), true;
    }
    const internal::UpdateMarks& marks = callback_.marks_of(update.value());
    const bool after_loss =
        marks.sequence != 0 && std::exchange(last_sequence_, marks.sequence) + 1 != marks.sequence;
    goes_on = marks.note != internal::UpdateMarks::kLast;
    goes_on ? Call(update.value(), after_loss) : void(has_lost_ = after_loss);
    return goes_on;
  };
  const Result<void> decoded =
      Try([&] { ForEachUpdate(*arrival.message, arrival.payload, *callback_.batch_type, give); });
  if (!decoded.ok()) give(decoded.error());
  // The batch's number is on its first update, which may be one that did not fit.
  if (last_sequence_ == before) ++last_sequence_;
  return goes_on;
}

void UpdateSink::Call(void* update, bool after_loss) const {
  try {
    callback_.call(update, after_loss);
  } catch (...) {
    io::LogWarning("a watch's callback threw: " + Error::Current().message());
  }
}

void UpdateSink::GiveGap() const {
  const Type& type = callback_.batch_type->item();
  const internal::TypedStorage update(type);
  internal::Cast<std::string>(internal::At(update[0], type.fields[kKeyField - 1].offset)) = key_;
  internal::Cast<bool>(internal::At(update[0], type.fields[kGapField - 1].offset)) = true;
  Call(update[0], true);
}

const internal::Key& SubscribingKey(Selector selector, const internal::UpdateCallback& callback,
                                    bool resumable) {
  const Type* const text = &TypeOf<std::string>();
  const Type* const flag = &TypeOf<bool>();
  return KeyWithSink(selector, TypeOf<Ref>(), {&text, 1}, *callback.batch_type,
                     {&flag, resumable ? 1U : 0U});
}

}  // namespace objwire::feeds
