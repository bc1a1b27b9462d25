#include "objwire/client/session/handshake.h"

#include <algorithm>

#include "objwire/proto/frame.h"

namespace objwire::session {

wire::Hello MakeHello(const calls::NodeContext& node, const SessionOptions& options,
                      const access::Rights* peers_rights) {
  const auto silence =
      std::chrono::ceil<std::chrono::milliseconds>(node.options().silence_timeout.duration());
  wire::Hello hello;
  hello.set_version(proto::kVersion);
  if (options.speaks_first) hello.set_token(options.token);
  hello.set_node(node.id());
  hello.set_silence_timeout_ms(std::min<std::int64_t>(silence.count(), UINT32_MAX));
  hello.set_max_message_bytes(node.options().max_message_bytes);
  hello.set_takes_sockets(static_cast<bool>(options.introduced));
  hello.set_shares_memory(options.shares_memory);
  hello.set_applies_policy(peers_rights != nullptr && peers_rights->restricted());
  hello.set_takes_blocks(true);
  return hello;
}

Result<void> MakePlain(proto::Payload& payload, proto::Types types, const std::string& peer) {
  if (payload.has_new_kinds) {
    return Error(
        Code::kBadArguments,
        peer +
            " runs an earlier release of objwire, which cannot take arrays, streams or variants");
  }
  return Try([&] {
    payload.bytes = proto::InlineBlocks(payload.view(), types);
    payload.ClearBlocks();
  });
}

Login Admit(Session& session, const SessionOptions& options, const wire::Hello& hello) {
  if (hello.version() != proto::kVersion) {
    throw Error(Code::kProtocolError, "protocol versions " + std::to_string(hello.version()) +
                                          " and " + std::to_string(proto::kVersion) +
                                          " cannot talk to each other");
  }
  if (!options.admit) throw Error(Code::kDenied, "this connection admits nobody");
  return options.admit(session, hello);
}

}  // namespace objwire::session
