#include "objwire/client/session/bindings.h"

#include "objwire/proto/frame.h"

namespace objwire::session {

std::uint32_t SentBindings::Bind(const calls::WireMessage& message, proto::Buffer& out) {
  const std::string& serialized = message.serialized();
  auto found = numbers_.find(serialized);
  if (found == numbers_.end()) {
    if (numbers_.size() == proto::kMaxBindings ||
        bytes_ + serialized.size() > proto::kMaxBindingBytes)
      *this = {};
    found = numbers_.emplace(serialized, numbers_.size()).first;
    bytes_ += serialized.size();
    Write(proto::BindFrame{found->second, serialized}, out);
  }
  recent_.resize(kRecent);
  recent_[message.serial() % kRecent] = {message.serial(), found->second};
  return found->second;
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
    throw Error(Code::kProtocolError,
                "the peer went past the limit of 4096 selector bindings, or 4 MiB of them");
  }
  if (number >= messages_.size()) messages_.resize(number + 1);
  auto shared = calls::WireMessage::FromPeer(serialized);
  const calls::WireMessage* message = shared.get();
  messages_[number] = {message, [live_bytes = live_bytes_,
                                 shared = std::move(shared)](const calls::WireMessage*) mutable {
                         *live_bytes -= std::exchange(shared, nullptr)->serialized().size();
                       }};
  *live_bytes_ += serialized.size();
}

const std::shared_ptr<const calls::WireMessage>& ReceivedBindings::Find(
    std::uint64_t number) const {
  if (number >= messages_.size() || messages_[number] == nullptr)
    throw Error(Code::kProtocolError, "a call names a selector that was not bound");
  return messages_[number];
}

}  // namespace objwire::session
