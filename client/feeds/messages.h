// The messages of watches and streams, whose signatures depend on the type that they carry.
// WATCHES and STREAMS in wire.proto specify them. All that these give is immortal.
#pragma once

#include "objwire/client/calls/message.h"
#include "objwire/proto/codec.h"

namespace objwire::feeds {

inline constexpr std::string_view kUpdatesSelector = "call";
inline constexpr std::string_view kItemsSelector = "objwire.items:number:";
inline constexpr std::string_view kEndSelector = "objwire.end:number:";

// The fields of an update.
enum UpdateField : std::uint8_t {
  kKeyField = 1,
  kValueField,
  kGapField,
  kNoteField,
  kSequenceField
};

const calls::WireMessage& UpdatesMessage(const Type& value);
const calls::WireMessage& ItemsMessage(const Type& item);
const calls::WireMessage& EndMessage();

// The key of `selector`, whose arguments are `before`, a sink that takes `list`, and `after`. The
// sink is passed as a Ref. One selector must always be given the same other types.
const internal::Key& KeyWithSink(Selector selector, const Type& result, proto::Types before,
                                 const Type& list, proto::Types after);
// The item of the list that a sink of this type takes, or null if it does not say.
const Type* ItemTakenBy(const Type& sink);

// Decodes the first argument of a batch into `list`, converting it as an argument would be. Throws.
void DecodeBatch(const calls::WireMessage& message, const proto::Payload& payload,
                 const Type& list_type, void* list);
// The same, for a batch that DecodeBatch has refused. It decodes the items before the first that
// does not fit, and returns their number.
std::size_t DecodeWhatFits(const calls::WireMessage& message, const proto::Payload& payload,
                           const Type& list_type, void* list);

// Decodes a batch of updates one at a time. `each` gets the update, which it may change, or the
// reason that it does not fit; it returns whether to go on. Throws for a malformed batch.
using EachUpdate = std::function<bool(const Result<void*>& update)>;
void ForEachUpdate(const calls::WireMessage& message, proto::Payload& payload,
                   const Type& list_type, const EachUpdate& each);

}  // namespace objwire::feeds
