// The frames of wire.proto. Those on the path of a call are
// written and read here with no allocation; the others use the generated classes.
#pragma once

#include <optional>

#include "objwire/proto/buffer.h"
#include "objwire/proto/wire.pb.h"
#include "objwire/runtime/error.h"

namespace objwire::proto {

inline constexpr std::uint32_t kVersion = 1;
inline constexpr std::size_t kMaxHelloBytes = 4096;
// What a frame may have beyond its payload and references.
inline constexpr std::size_t kMaxEnvelopeBytes = 64 * 1024;
inline constexpr std::uint32_t kMaxCallsInFlight = 65536;
inline constexpr std::size_t kMaxBytesInFlight = std::size_t{128} << 20;
inline constexpr std::uint32_t kMaxBindings = 4096;
inline constexpr std::size_t kMaxBindingBytes = std::size_t{4} << 20;
inline constexpr std::size_t kMaxSelectorBytes = 255;
inline constexpr std::size_t kMaxSignatureBytes = std::size_t{60} << 10;
inline constexpr std::uint32_t kMaxDepth = 64;

// The number of a field of wire.Frame: one of its KindCase, unless it is from a later version.
using FrameKind = std::uint32_t;

struct FrameHeader {
  FrameKind kind;
  std::size_t header_bytes;
  std::size_t body_bytes;
};

// Empty if `bytes` ends within the header. Throws kProtocolError if it is none, or announces more
// than `limit`.
std::optional<FrameHeader> ReadAnyHeader(std::string_view bytes, std::size_t limit);

// The same, and quicker for a tag and a length of one byte each.
inline std::optional<FrameHeader> ReadHeader(std::string_view bytes, std::size_t limit) {
  if (bytes.size() >= 2) [[likely]] {
    const auto tag = static_cast<std::uint8_t>(bytes[0]);
    const auto length = static_cast<std::uint8_t>(bytes[1]);
    if ((tag | length) < 0x80 && tag == Tag(tag >> 3, WireType::kDelimited) && length <= limit)
      return FrameHeader{static_cast<FrameKind>(tag >> 3), 2, length};
  }
  return ReadAnyHeader(bytes, limit);
}

// The views of a frame that was read point into its bytes. `references` holds packed varints.
struct CallFrame {
  std::uint64_t id = 0;
  std::uint64_t target = 0;
  std::uint64_t binding = 0;
  std::uint64_t timeout_ms = 0;
  std::uint64_t chain = 0;
  std::uint64_t depth = 0;
  std::uint64_t flags = 0;
  std::uint64_t promise = 0;
  std::string_view references;
  std::string_view arguments;
  std::string_view caller;
};

struct AnswerFrame {
  std::uint64_t id = 0;
  std::string_view references;
  std::string_view error;  // A serialized wire.Error, or empty.
  std::string_view result;
  std::uint64_t flags = 0;
};

struct PartFrame {
  bool first = false;
  std::string_view data;
  bool prompt = false;
  std::uint64_t message_bytes = 0;
  std::uint64_t block_bytes = 0;
  std::uint64_t memory = 0;
  bool new_memory = false;
};

struct ReleaseFrame {
  std::uint64_t id = 0;
  std::uint64_t count = 0;
  std::int64_t memory = wire::Release::NOT_MEMORY;
};

struct BindFrame {
  std::uint64_t number = 0;
  std::string_view message;  // A serialized wire.Message.
};

void Write(const CallFrame& frame, Buffer& out);
void Write(const AnswerFrame& frame, Buffer& out);
void Write(const ReleaseFrame& frame, Buffer& out);
void Write(FrameKind kind, const google::protobuf::MessageLite& body, Buffer& out);
void Write(const BindFrame& frame, Buffer& out);
// Its data ends the frame, and is left out, so that it can follow from where it lies.
void WriteHead(const PartFrame& frame, Buffer& out);

// All throw kProtocolError.
CallFrame ReadCall(std::string_view body);
AnswerFrame ReadAnswer(std::string_view body);
ReleaseFrame ReadRelease(std::string_view body);
BindFrame ReadBind(std::string_view body);
PartFrame ReadPart(std::string_view body);
// For the start of a body of `body_bytes`. Empty unless all its rest is data; `data` then has the
// bytes that are there.
std::optional<PartFrame> ReadPartHead(std::string_view start, std::size_t body_bytes);
void Parse(std::string_view bytes, google::protobuf::Message& into);

template <class Body>
Body Parse(std::string_view bytes) {
  Body body;
  Parse(bytes, body);
  return body;
}

// Escapes text that is not UTF-8, and cuts a very long message.
wire::Error ToWire(const Error& error);
Error FromWire(const wire::Error& wired);

}  // namespace objwire::proto
