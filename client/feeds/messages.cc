#include "objwire/client/feeds/messages.h"

#include <algorithm>
#include <deque>
#include <map>

#include "objwire/client/io/process.h"
#include "objwire/client/update.h"
#include "objwire/proto/buffer.h"
#include "objwire/proto/wire.pb.h"
#include "objwire/runtime/internal/memory.h"
#include "objwire/runtime/send.h"

namespace objwire::feeds {
namespace {

// Keys, by their selector and the type that they vary in, and the types that were made for them.
struct Catalogue {
  const Type* Add(Type type) OBJWIRE_REQUIRES(mutex) {
    return &types.emplace_back(std::move(type));
  }
  const Type* Around(Kind kind, const Type& item) OBJWIRE_REQUIRES(mutex) {
    return Add({.kind = kind, .fields = {{"", &item}}});
  }

  io::Mutex mutex;
  std::map<std::pair<const void*, const Type*>, const internal::Key*> keys
      OBJWIRE_GUARDED_BY(mutex);
  std::deque<Type> types OBJWIRE_GUARDED_BY(mutex);
  std::deque<Signature> signatures OBJWIRE_GUARDED_BY(mutex);
};

// `sign(catalogue)` gives the signature, and runs under the mutex.
template <class Sign>
const internal::Key& KeyFor(Selector selector, const Type& varying, Sign sign) {
  auto& catalogue = io::OfThisProcess<Catalogue>();
  const io::Lock lock(catalogue.mutex);
  const internal::Key*& key = catalogue.keys[{&selector.name(), &varying}];
  if (key == nullptr)
    key =
        internal::InternKey(selector, catalogue.signatures.emplace_back(sign(catalogue)), nullptr);
  return *key;
}

// The items of a batch, with the names that its sender gives their members.
Value::List DecodeBoxed(const calls::WireMessage& message, const proto::Payload& payload) {
  const proto::Types sent = proto::Types(message.signature().arguments).first(1);
  std::vector<Value> decoded = proto::DecodeDynamic(payload.view(), sent);
  auto* const items = decoded[0].If<Value::List>();
  if (items == nullptr) throw Error(Code::kProtocolError, "a batch is no list");
  return std::move(*items);
}

// One item alone, so that its failure is not the whole batch's.
Value Renamed(const proto::Translation& translation, Value item) {
  if (!translation.renames()) return item;
  Value list = Value::List();
  list.If<Value::List>()->push_back(std::move(item));
  translation.Rename(list);
  return std::move(list.If<Value::List>()->front());
}

// A large Value is moved, not copied.
void UnboxUpdate(Value boxed, const Type& type, void* update) {
  using Marked = internal::MarkedUpdate<Value>;
  auto* const field = const_cast<Value*>(boxed.Find("value"));
  if (field == nullptr || *type.layout.identity != typeid(Marked))
    return Unbox(boxed, type, update);
  Value value = std::exchange(*field, {});
  Unbox(boxed, type, update);
  if (!value.is_nil()) internal::Cast<Marked>(update).value = std::move(value);
}

// Whether an update has its own fields, in their places. An earlier release sends only the first.
bool HasPlainFields(const Type& update, const Type& own) {
  return std::ranges::equal(update.fields, own.fields, {}, &Field::offset, &Field::offset);
}

void DecodeEachUpdate(proto::Payload& batch, const Type& type, const EachUpdate& each) {
  const internal::TypedStorage update(type);
  std::array<const Type*, kSequenceField> types{};
  std::array<void*, kSequenceField> fields{};
  for (std::size_t i = 0; i < types.size(); ++i) {
    types[i] = type.fields[i].type;
    fields[i] = internal::At(update[0], type.fields[i].offset);
  }
  auto& key = internal::Cast<std::string>(fields[kKeyField - 1]);
  proto::PayloadView payload = batch.view();
  for (proto::Reader in(payload.bytes); !in.done();) {
    if (const std::uint64_t tag = in.Varint(); tag != proto::Tag(1, proto::WireType::kDelimited)) {
      in.Skip(tag);
      continue;
    }
    payload.bytes = in.Delimited();
    // Most updates begin with the key of the one before.
    const std::array head{char{proto::Tag(kKeyField, proto::WireType::kDelimited)},
                          static_cast<char>(key.size())};
    if (key.size() < 128 && payload.bytes.starts_with({head.data(), head.size()}) &&
        payload.bytes.substr(head.size()).starts_with(key)) {
      payload.bytes.remove_prefix(head.size() + key.size());
    } else {
      key.clear();
    }
    internal::Cast<bool>(fields[kGapField - 1]) = false;
    internal::Cast<std::uint8_t>(fields[kNoteField - 1]) = 0;
    internal::Cast<std::uint32_t>(fields[kSequenceField - 1]) = 0;
    const auto decode = [&] { return proto::Decode(payload, types, fields.data()), update[0]; };
    const Result<void*> decoded = Try(decode);
    // An update that has blocks is alone in its batch. Its arrays are now the callback's alone.
    if (!std::exchange(payload.blocks, {}).empty()) batch.ClearBlocks();
    if (!each(decoded)) return;
  }
}

}  // namespace

const calls::WireMessage& UpdatesMessage(const Type& value) {
  static constinit thread_local std::pair<const Type*, const calls::WireMessage*> last{};
  if (last.first == &value) return *last.second;
  Type update = TypeOf<internal::MarkedUpdate<Value>>();
  const auto sign = [&](Catalogue& all) OBJWIRE_THREAD_SAFETY(no_thread_safety_analysis) {
    update.fields[kValueField - 1].type = all.Around(Kind::kOptional, value);
    update.layout = {};
    return Signature{&TypeOf<void>(), {all.Around(Kind::kList, *all.Add(update))}};
  };
  last = {&value, &calls::WireMessage::Of(KeyFor(kUpdatesSelector, value, sign))};
  return *last.second;
}

const calls::WireMessage& ItemsMessage(const Type& item) {
  const auto sign = [&](Catalogue& all) OBJWIRE_THREAD_SAFETY(no_thread_safety_analysis) {
    return Signature{&TypeOf<void>(), {all.Around(Kind::kList, item), &TypeOf<std::uint32_t>()}};
  };
  return calls::WireMessage::Of(KeyFor(kItemsSelector, item, sign));
}

const calls::WireMessage& EndMessage() {
  return calls::WireMessage::Of(*internal::InternKey(
      kEndSelector, internal::SignatureOf<void, std::optional<wire::Error>, std::uint32_t>(),
      nullptr));
}

const internal::Key& KeyWithSink(Selector selector, const Type& result, proto::Types before,
                                 const Type& list, proto::Types after) {
  return KeyFor(
      selector, list, [&](Catalogue& all) OBJWIRE_THREAD_SAFETY(no_thread_safety_analysis) {
        Signature signature{&result, {before.begin(), before.end()}};
        signature.arguments.push_back(all.Add({.kind = Kind::kCallback,
                                               .fields = {{"", &TypeOf<void>()}, {"", &list}},
                                               .layout = TypeOf<Ref>().layout}));
        signature.arguments.append_range(after);
        return signature;
      });
}

const Type* ItemTakenBy(const Type& sink) {
  const bool takes_list = sink.kind == Kind::kCallback && sink.fields.size() == 2 &&
                          sink.fields[1].type->kind == Kind::kList;
  return takes_list ? &sink.fields[1].type->item() : nullptr;
}

void DecodeBatch(const calls::WireMessage& message, const proto::Payload& payload,
                 const Type& list_type, void* list) {
  const proto::Translation& translation = message.FirstArgumentAs(list_type);
  if (const Type* const direct = translation.direct())
    return proto::Decode(payload.view(), {&direct, 1}, &list);
  Value items = DecodeBoxed(message, payload);
  translation.Rename(items);
  if (*list_type.layout.identity != typeid(Value::List)) return Unbox(items, list_type, list);
  internal::Cast<Value::List>(list) = std::move(*items.If<Value::List>());
}

std::size_t DecodeWhatFits(const calls::WireMessage& message, const proto::Payload& payload,
                           const Type& list_type, void* list) {
  const proto::Translation& translation = message.FirstArgumentAs(list_type);
  Value::List items = DecodeBoxed(message, payload);
  const auto fits = [&](Value& item) {
    const internal::TypedStorage one(list_type.item());
    return Try([&] { Unbox(item = Renamed(translation, item), list_type.item(), one[0]); }).ok();
  };
  std::size_t count = 0;
  while (count < items.size() && fits(items[count])) ++count;
  items.resize(count);
  Unbox(std::move(items), list_type, list);
  return count;
}

void ForEachUpdate(const calls::WireMessage& message, proto::Payload& payload,
                   const Type& list_type, const EachUpdate& each) {
  const Type& type = list_type.item();
  const proto::Translation& translation = message.FirstArgumentAs(list_type);
  if (const Type* direct = translation.direct();
      direct != nullptr && HasPlainFields(direct->item(), type))
    return DecodeEachUpdate(payload, direct->item(), each);
  Value::List items = DecodeBoxed(message, payload);
  payload.ClearBlocks();
  for (Value& item : items) {
    const internal::TypedStorage update(type);
    const auto unbox = [&] {
      return UnboxUpdate(Renamed(translation, std::move(item)), type, update[0]), update[0];
    };
    if (!each(Try(unbox))) return;
  }
}

}  // namespace objwire::feeds
