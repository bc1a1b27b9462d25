#include "objwire/client/session/bindings.h"

#include "objwire/proto/frame.h"

namespace objwire::session {

std::uint32_t SentBindings::Bind(const calls::WireMessage& message, proto::Buffer& out) {
  const std::string& serialized = message.serialized();
  if (const auto found = numbers_.find(serialized); found != numbers_.end()) return found->second;
  if (numbers_.size() == proto::kMaxBindings ||
      bytes_ + serialized.size() > proto::kMaxBindingBytes)
    *this = {};
  const auto number = static_cast<std::uint32_t>(numbers_.size());
  numbers_.emplace(serialized, number);
  bytes_ += serialized.size();
  Write(proto::BindFrame{number, serialized}, out);
  return number;
}

void ReceivedBindings::Add(std::string_view bind_frame) {
  auto [number, serialized] = proto::ReadBind(bind_frame);
  if (number == 0) {
    messages_.clear();
    bytes_ = 0;
  }
  bytes_ += serialized.size();
  if (number >= proto::kMaxBindings || bytes_ > proto::kMaxBindingBytes ||
      *live_bytes_ > 4 * proto::kMaxBindingBytes) {
    throw Error(Code::kProtocol, "the peer went past the limit on selector bindings");
  }
  if (number >= messages_.size()) messages_.resize(number + 1);
  const auto refund = [live_bytes = live_bytes_](const calls::WireMessage* message) {
    *live_bytes -= message->serialized().size();
    delete message;
  };
  messages_[number] = {new calls::WireMessage(std::string(serialized)), refund};
  *live_bytes_ += serialized.size();
}

const std::shared_ptr<const calls::WireMessage>& ReceivedBindings::Find(
    std::uint64_t number) const {
  if (number >= messages_.size() || messages_[number] == nullptr)
    throw Error(Code::kProtocol, "a call names a selector that was not bound");
  return messages_[number];
}

}  // namespace objwire::session
