#include "objwire/client/calls/published.h"

#include "objwire/client/calls/arguments.h"
#include "objwire/client/calls/builtins.h"
#include "objwire/client/calls/drop.h"
#include "objwire/client/calls/invoke.h"
#include "objwire/runtime/internal/class_data.h"
#include "objwire/runtime/observe.h"

namespace objwire::calls {
namespace {

constexpr std::chrono::milliseconds kWaitBeforePassing{100};

void TryToPass(const CallPtr& call, const Ref& object) {
  if (!call->execution().is_queued()) return;
  if (call->message().is_watch()) {
    if (call->LeaveQueue())
      Execution::Begin(call->execution().TakeWithdrawn(), object, Execution::Turn::kNever);
    return;
  }
  const Result<std::string> key = Try([&call] { return KeyNamedBy(*call); });
  if (!key.ok() || !ExportedProperty(object, key.value())) return;
  const internal::PromisePtr value = LastPublishedValue(object, key.value());
  // The method may yet publish one.
  if (!value) return PassIfKeptWaiting(call, object);
  if (call->LeaveQueue())
    AnswerWith(*call->execution().TakeWithdrawn(), value->type(), value->result());
}

}  // namespace

std::shared_ptr<const Snapshot> TakeSnapshot(const Ref& object) {
  Value::Map members;
  for (internal::ClassData* cls = IsaOf(object.object()); cls != nullptr; cls = cls->super()) {
    if (!cls->can_peek.load(std::memory_order_relaxed)) continue;
    for (const Property& property : Class(cls).Properties()) {
      // A subclass may have a getter of its own.
      if (!property.peek ||
          object.GetClass().ImpFor(property.getter()) != Class(cls).ImpFor(property.getter()))
        continue;
      if (const Result<Value> value = Try([&] { return property.peek(object.object()); });
          value.ok())
        members.emplace_back(property.name, value.value());
    }
  }
  if (members.empty()) return nullptr;
  return std::make_shared<Snapshot>(object.object(), internal::LastPublishedSerial(),
                                    std::move(members));
}

internal::PromisePtr LastPublishedValue(const Ref& object, std::string_view property) {
  internal::PublishedValue published = internal::FindPublished(object, property);
  const std::shared_ptr<const Snapshot> snapshot = CallQueue::Of(object).snapshot();
  const Value* member = snapshot != nullptr && snapshot->object == object.object() &&
                                snapshot->serial >= published.serial
                            ? snapshot->members.Find(property)
                            : nullptr;
  if (member == nullptr) return std::move(published.value);
  internal::PromisePtr value = internal::Promise::Make(TypeOf<Value>());
  internal::Cast<Value>(value->result()) = *member;
  value->Finish();
  return value;
}

bool MayPass(const Call& call) {
  const WireMessage& message = call.message();
  return message.is_watch() ||
         (message.is_get() && (call.may_pass() || message.name() == "objwire.published:"));
}

void PassIfKeptWaiting(CallPtr call, const Ref& object) {
  io::Scheduler& scheduler = call->node().scheduler();
  scheduler.Post(
      [call = std::move(call), weak = Weak(object)] {
        if (const Ref alive = weak.Lock()) TryToPass(call, alive);
      },
      kWaitBeforePassing);
}

}  // namespace objwire::calls
