#include "objwire/client/calls/message.h"

#include <algorithm>
#include <map>

#include "objwire/client/io/process.h"
#include "objwire/proto/codec.h"
#include "objwire/proto/frame.h"
#include "objwire/proto/signature.h"

namespace objwire::calls {
namespace {

std::uint64_t NextSerial() {
  static std::atomic<std::uint64_t> last{0};
  return ++last;
}

}  // namespace

const WireMessage& WireMessage::Of(const internal::Key& key) {
  const void* known = key.attachment.load(std::memory_order_acquire);
  if (known == nullptr) [[unlikely]] {
    std::unique_ptr<WireMessage> made(new WireMessage(key.selector, *key.signature));
    if (key.attachment.compare_exchange_strong(known, made.get())) known = made.release();
  }
  return *static_cast<const WireMessage*>(known);
}

std::shared_ptr<const WireMessage> WireMessage::FromPeer(std::string_view serialized) {
  struct Table {
    io::Mutex mutex;
    std::map<std::string_view, std::weak_ptr<const WireMessage>> live OBJWIRE_GUARDED_BY(mutex);
  };
  auto& table = io::OfThisProcess<Table>();
  const auto forget = [&table, forks = io::ForkCount()](const WireMessage* message) {
    if (forks != io::ForkCount()) return;
    {
      const io::Lock lock(table.mutex);
      const auto entry = table.live.find(message->serialized());
      if (entry != table.live.end() && entry->second.expired()) table.live.erase(entry);
    }
    delete message;
  };
  const io::Lock lock(table.mutex);
  if (const auto entry = table.live.find(serialized); entry != table.live.end()) {
    if (auto message = entry->second.lock()) return message;
    table.live.erase(entry);
  }
  std::shared_ptr<const WireMessage> message(new WireMessage(std::string(serialized)), forget);
  table.live.emplace(message->serialized(), message);
  return message;
}

WireMessage::WireMessage(Selector selector, const Signature& signature)
    : serial_(NextSerial()), own_result_(signature.result) {
  SetName(selector.name());
  if (name_.size() > proto::kMaxSelectorBytes || !IsUtf8(name_)) {
    throw Error(Code::kNoSuchSelector, "a selector must be UTF-8, and at most 255 bytes long");
  }
  wire::Message message;
  message.set_selector(name_);
  *message.mutable_signature() = proto::ToWire(signature);
  serialized_ = message.SerializeAsString();
  if (serialized_.size() > proto::kMaxSignatureBytes)
    throw Error(Code::kTooLarge, "the signature's description is longer than 60 KiB");
  foreign_ = std::make_unique<proto::ForeignSignature>(message.signature());
  signature_ = &foreign_->get();
}

WireMessage::WireMessage(std::string serialized)
    : serial_(NextSerial()), serialized_(std::move(serialized)) {
  if (serialized_.size() > proto::kMaxSignatureBytes)
    throw Error(Code::kProtocolError, "a signature is too long");
  const auto message = proto::Parse<wire::Message>(serialized_);
  if (message.selector().size() > proto::kMaxSelectorBytes)
    throw Error(Code::kProtocolError, "a selector is too long");
  SetName(message.selector());
  foreign_ = std::make_unique<proto::ForeignSignature>(message.signature());
  signature_ = &foreign_->get();
}

WireMessage::~WireMessage() = default;

void WireMessage::SetName(std::string name) {
  name_ = std::move(name);
  is_builtin_ = IsBuiltin(name_);
  is_ping_ = name_ == "objwire.ping";
  is_await_ = name_ == "await:";
  is_get_ = name_ == "objwire.get:" || name_ == "objwire.published:";
  is_watch_ = name_ == "objwire.watch:sink:resumed:";
}

const internal::Key* WireMessage::FindKey() const {
  static constinit const Signature kFromTheWire{};
  const internal::Key* key = key_.load(std::memory_order_acquire);
  if (key != nullptr) return key;
  if (const Selector selector = Selector::Find(name_)) {
    key = internal::InternKey(selector, kFromTheWire, nullptr);
    key_.store(key, std::memory_order_release);
  }
  return key;
}

WireMessage::Fit WireMessage::MakeFit(const Signature& declared) const {
  const std::vector<std::string> refusals = internal::RefusalsOfSend(*signature_, declared);
  return {refusals.empty() ? "" : refusals.front(),
          {signature_->arguments, declared.arguments},
          proto::Translation::Outgoing(*declared.result, *signature_->result)};
}

const proto::Translation& WireMessage::ResultFrom(const Type& own) const {
  return results_.Get(own, [&] { return proto::Translation::Outgoing(own, *signature_->result); });
}

const proto::Translation& WireMessage::FirstArgumentAs(const Type& own) const {
  if (signature_->arguments.empty()) throw Error(Code::kProtocolError, "a batch has no items");
  return first_arguments_.Get(
      own, [&] { return proto::Translation::Incoming(*signature_->arguments[0], own); });
}

}  // namespace objwire::calls
