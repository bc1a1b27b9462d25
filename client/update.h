// What a watch delivers.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "objwire/runtime/type_of.h"

namespace objwire {

template <class T>
struct UpdateOf {
  std::string key{};         // The property, event or topic.
  std::optional<T> value{};  // Empty only if the update is nothing but a gap.
  bool gap = false;          // Updates before this one may have been lost.
};
using Update = UpdateOf<Value>;
OBJWIRE_STRUCT(Update, key, value, gap)

// What happens when updates come faster than a watch takes them. The numbers are part of the wire
// protocol.
enum class Delivery : std::uint8_t {
  kQueue,     // They wait, up to a limit. Past that the oldest are dropped, with a gap.
  kLatest,    // Only the newest of each key waits. It has a gap if it has replaced others.
  kLossless,  // They wait, and at the limit so does the publisher, who must have allowed that.
};

namespace internal {

// What an update has on the wire beside its own fields; see WATCHES in wire.proto.
struct UpdateMarks {
  enum Note : std::uint8_t { kNone, kNil, kLast };

  std::uint8_t note = kNone;
  std::uint32_t sequence = 0;
};

template <class T>
struct MarkedUpdate : UpdateMarks, UpdateOf<T> {
  friend void ObjwireDescribe(Type& type, const MarkedUpdate* sample) {
    type.name = "Update";
    AddField(type, "key", sample, sample->key);
    AddField(type, "value", sample, sample->value);
    AddField(type, "gap", sample, sample->gap);
    AddField(type, "note", sample, sample->note);
    AddField(type, "sequence", sample, sample->sequence);
  }
};

// A watch's callback, with its type hidden.
struct UpdateCallback {
  template <class T>
  static UpdateCallback Of(std::function<void(const UpdateOf<T>&)> callback) {
    Require<"a watched value", T>();
    return {&TypeOf<std::vector<MarkedUpdate<T>>>(),
            [](void* item) -> UpdateMarks& { return Cast<MarkedUpdate<T>>(item); },
            [callback = std::move(callback)](void* item, bool after_loss) {
              auto& update = Cast<MarkedUpdate<T>>(item);
              // Converting a nil leaves the optional empty.
              if (!update.value && (update.note == UpdateMarks::kNil || !update.gap)) {
                Result<T> nil = Try([] { return Value().As<T>(); });
                nil.ok() ? void(update.value = std::move(nil).value()) : void(update.gap = true);
              }
              update.gap = update.gap || after_loss;
              callback(update);
            }};
  }

  const Type* batch_type;  // A list of MarkedUpdate<T>.
  UpdateMarks& (*marks_of)(void* item);
  std::function<void(void* item, bool after_loss)> call;
};

}  // namespace internal
}  // namespace objwire
