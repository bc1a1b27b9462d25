#include "objwire/proto/frame.h"

#include "objwire/proto/codec.h"

#include <google/protobuf/descriptor.h>
#include "objwire/proto/codec.h"
#include "objwire/runtime/value.h"

namespace objwire::proto {
namespace {

using wire::Answer;
using wire::Call;
using wire::Frame;
using wire::Part;
using wire::Release;

constexpr std::uint32_t Number(int field) { return Tag(field, WireType::kVarint); }
constexpr std::uint32_t Delimited(std::uint32_t field) { return Tag(field, WireType::kDelimited); }
constexpr std::uint32_t kChain = Tag(Call::kChainFieldNumber, WireType::kFixed64);

enum class PayloadBytes : bool { kCopied, kLeftOut };

// Writes one frame: numbers, whose tags all fit a byte, and then up to three delimited fields.
class FrameWriter {
 public:
  struct Blob {
    int field;
    std::string_view bytes;
  };

  FrameWriter(FrameKind kind, Buffer& out)
      : out_(out), start_(out.Reserve(kRoom)), at_(start_ + 2) {
    *start_ = Delimited(kind);
  }

  void Put(int field, std::uint64_t number) {
    if (number == 0) return;
    *at_++ = Number(field);
    at_ = PutVarint(at_, number);
  }
  void PutChain(std::uint64_t chain) {
    if (chain == 0) return;
    *at_++ = kChain;
    at_ = google::protobuf::io::CodedOutputStream::WriteLittleEndian64ToArray(chain, at_);
  }

  // With kLeftOut, the last blob's bytes are the caller's to write.
  [[gnu::always_inline]] void Finish(std::initializer_list<Blob> blobs,
                                     PayloadBytes last = PayloadBytes::kCopied) {
    using google::protobuf::io::CodedOutputStream;
    const std::size_t numbers = at_ - start_ - 2;
    std::size_t length = numbers;
#pragma GCC unroll 3
    for (const Blob& blob : blobs) {
      if (!blob.bytes.empty())
        length += 1 + CodedOutputStream::VarintSize64(blob.bytes.size()) + blob.bytes.size();
    }
    if (length >= 0x80) {
      const std::size_t extra = CodedOutputStream::VarintSize64(length) - 1;
      std::memmove(start_ + 2 + extra, start_ + 2, numbers);
      at_ += extra;
    }
    PutVarint(start_ + 1, length);
    out_.Commit(at_);
    const std::size_t left_out =
        last == PayloadBytes::kLeftOut && blobs.size() != 0 ? blobs.end()[-1].bytes.size() : 0;
    std::uint8_t* at = out_.Reserve(length - numbers - left_out);
#pragma GCC unroll 3
    for (const Blob& blob : blobs) {
      if (blob.bytes.empty()) continue;
      *at++ = Delimited(blob.field);
      at = PutVarint(at, blob.bytes.size());
      if (left_out == 0 || &blob != blobs.end() - 1) at = CopyBytes(at, blob.bytes);
    }
    out_.Commit(at);
  }

 private:
  static constexpr std::size_t kRoom = 10 * (1 + kMaxVarintBytes);

  Buffer& out_;
  std::uint8_t* start_;
  std::uint8_t* at_;
};

void SkipUnknown(Reader& in, std::uint64_t tag, int last_known_field) {
  if (tag >> 3 <= static_cast<std::uint64_t>(last_known_field)) Reader::ThrowMalformed();
  in.Skip(tag);
}

void ReadPartField(Reader& in, std::uint64_t tag, PartFrame& frame) {
  switch (tag) {
    case Number(Part::kFirstFieldNumber):
      frame.first = in.Varint() != 0;
      break;
    case Delimited(Part::kDataFieldNumber):
      frame.data = in.Delimited();
      break;
    case Number(Part::kPromptFieldNumber):
      frame.prompt = in.Varint() != 0;
      break;
    case Number(Part::kMessageBytesFieldNumber):
      frame.message_bytes = in.Varint();
      break;
    case Number(Part::kBlockBytesFieldNumber):
      frame.block_bytes = in.Varint();
      break;
    case Number(Part::kMemoryFieldNumber):
      frame.memory = in.Varint();
      break;
    case Number(Part::kNewMemoryFieldNumber):
      frame.new_memory = in.Varint() != 0;
      break;
    default:
      SkipUnknown(in, tag, Part::kNewMemoryFieldNumber);
  }
}

// Protobuf refuses a string that is not UTF-8 too, but says so on standard error, without limit.
void CheckText(std::string_view bytes, const google::protobuf::Descriptor& message, int depth = 0) {
  using Field = google::protobuf::FieldDescriptor;
  if (depth > kMaxNesting) Reader::ThrowMalformed();
  for (Reader in(bytes); !in.done();) {
    const std::uint64_t tag = in.Varint();
    const Field* field = message.FindFieldByNumber(static_cast<int>(tag >> 3));
    if (field == nullptr || tag != Delimited(field->number())) {
      in.Skip(tag);
    } else if (const std::string_view body = in.Delimited(); field->type() == Field::TYPE_MESSAGE) {
      CheckText(body, *field->message_type(), depth + 1);
    } else if (field->type() == Field::TYPE_STRING && !IsUtf8(body)) {
      throw Error(Code::kProtocolError,
                  "the peer's " + std::string(field->name()) + " is not UTF-8");
    }
  }
}

}  // namespace

std::optional<FrameHeader> ReadAnyHeader(std::string_view bytes, std::size_t limit) {
  if (bytes.size() < 2) return std::nullopt;
  std::uint32_t tag = static_cast<std::uint8_t>(bytes[0]);
  const std::size_t start = tag < 0x80 ? 1 : 2;
  if (start == 2) tag = (tag & 0x7f) | static_cast<std::uint8_t>(bytes[1]) << 7;
  if (tag >= 0x4000 || tag != Delimited(tag >> 3))
    throw Error(Code::kProtocolError, "the peer does not speak the objwire protocol");
  std::size_t length = 0;
  for (std::size_t i = start; i < bytes.size(); ++i) {
    const auto byte = static_cast<std::uint8_t>(bytes[i]);
    length |= std::size_t{byte & 0x7fU} << (7 * (i - start));
    if (length > limit || i > start + 4) {
      throw Error(Code::kProtocolError,
                  "a frame is longer than the limit of " + std::to_string(limit) + " bytes");
    }
    if (byte < 0x80) return FrameHeader{tag >> 3, i + 1, length};
  }
  return std::nullopt;
}

void Write(const CallFrame& frame, Buffer& out) {
  FrameWriter writer(Frame::kCall, out);
  writer.Put(Call::kIdFieldNumber, frame.id);
  writer.Put(Call::kTargetFieldNumber, frame.target);
  writer.Put(Call::kBindingFieldNumber, frame.binding);
  writer.Put(Call::kTimeoutMsFieldNumber, frame.timeout_ms);
  writer.PutChain(frame.chain);
  writer.Put(Call::kDepthFieldNumber, frame.depth);
  writer.Put(Call::kFlagsFieldNumber, frame.flags);
  writer.Put(Call::kPromiseFieldNumber, frame.promise);
  writer.Finish({{Call::kReferencesFieldNumber, frame.references},
                 {Call::kCallerFieldNumber, frame.caller},
                 {Call::kArgumentsFieldNumber, frame.arguments}});
}

void Write(const AnswerFrame& frame, Buffer& out) {
  FrameWriter writer(Frame::kAnswer, out);
  writer.Put(Answer::kIdFieldNumber, frame.id);
  writer.Put(Answer::kFlagsFieldNumber, frame.flags);
  writer.Finish({{Answer::kReferencesFieldNumber, frame.references},
                 {Answer::kErrorFieldNumber, frame.error},
                 {Answer::kResultFieldNumber, frame.result}});
}

void Write(const ReleaseFrame& frame, Buffer& out) {
  FrameWriter writer(Frame::kRelease, out);
  writer.Put(Release::kIdFieldNumber, frame.id);
  writer.Put(Release::kCountFieldNumber, frame.count);
  writer.Put(Release::kMemoryFieldNumber, frame.memory);
  writer.Finish({});
}

void Write(const BindFrame& frame, Buffer& out) {
  FrameWriter writer(Frame::kBind, out);
  writer.Put(wire::Bind::kNumberFieldNumber, frame.number);
  writer.Finish({{wire::Bind::kMessageFieldNumber, frame.message}});
}

void WriteHead(const PartFrame& frame, Buffer& out) {
  FrameWriter writer(Frame::kPart, out);
  writer.Put(Part::kFirstFieldNumber, frame.first ? 1 : 0);
  writer.Put(Part::kPromptFieldNumber, frame.prompt ? 1 : 0);
  writer.Put(Part::kMessageBytesFieldNumber, frame.message_bytes);
  writer.Put(Part::kBlockBytesFieldNumber, frame.block_bytes);
  writer.Put(Part::kMemoryFieldNumber, frame.memory);
  writer.Put(Part::kNewMemoryFieldNumber, frame.new_memory ? 1 : 0);
  writer.Finish({{Part::kDataFieldNumber, frame.data}}, PayloadBytes::kLeftOut);
}

void Write(FrameKind kind, const google::protobuf::MessageLite& body, Buffer& out) {
  out.Varint(Delimited(kind));
  out.Delimited(body.SerializeAsString());
}

CallFrame ReadCall(std::string_view body) {
  // Two halves, as GCC clears anything larger with an instruction that is slow to start.
  struct {
    std::uint64_t id, target, binding, timeout_ms, chain, depth, flags, promise;
  } number{};
  struct {
    std::string_view references, arguments, caller;
  } bytes{};
  Reader in(body);
  // First the fields of most calls, in the order in which Write puts them, with no jump by tag.
  if (in.TakeByte(Number(Call::kIdFieldNumber))) number.id = in.Varint();
  if (in.TakeByte(Number(Call::kTargetFieldNumber))) number.target = in.Varint();
  if (in.TakeByte(Number(Call::kBindingFieldNumber))) number.binding = in.Varint();
  if (in.TakeByte(Number(Call::kTimeoutMsFieldNumber))) number.timeout_ms = in.Varint();
  if (in.TakeByte(kChain)) number.chain = in.Fixed64();
  if (in.TakeByte(Delimited(Call::kArgumentsFieldNumber))) bytes.arguments = in.Delimited();
  while (!in.done()) {
    switch (const std::uint64_t tag = in.Varint()) {
      case Number(Call::kIdFieldNumber):
        number.id = in.Varint();
        break;
      case Number(Call::kTargetFieldNumber):
        number.target = in.Varint();
        break;
      case Number(Call::kBindingFieldNumber):
        number.binding = in.Varint();
        break;
      case Number(Call::kTimeoutMsFieldNumber):
        number.timeout_ms = in.Varint();
        break;
      case kChain:
        number.chain = in.Fixed64();
        break;
      case Number(Call::kDepthFieldNumber):
        number.depth = in.Varint();
        break;
      case Number(Call::kFlagsFieldNumber):
        number.flags = in.Varint();
        break;
      case Number(Call::kPromiseFieldNumber):
        number.promise = in.Varint();
        break;
      case Delimited(Call::kReferencesFieldNumber):
        bytes.references = in.Delimited();
        break;
      case Delimited(Call::kArgumentsFieldNumber):
        bytes.arguments = in.Delimited();
        break;
      case Delimited(Call::kCallerFieldNumber):
        bytes.caller = in.Delimited();
        break;
      default:
        SkipUnknown(in, tag, Call::kCallerFieldNumber);
    }
  }
  return {number.id,        number.target,   number.binding, number.timeout_ms,
          number.chain,     number.depth,    number.flags,   number.promise,
          bytes.references, bytes.arguments, bytes.caller};
}

AnswerFrame ReadAnswer(std::string_view body) {
  AnswerFrame frame;
  for (Reader in(body); !in.done();) {
    switch (const std::uint64_t tag = in.Varint()) {
      case Number(Answer::kIdFieldNumber):
        frame.id = in.Varint();
        break;
      case Delimited(Answer::kReferencesFieldNumber):
        frame.references = in.Delimited();
        break;
      case Delimited(Answer::kErrorFieldNumber):
        frame.error = in.Delimited();
        if (frame.error.empty()) Reader::ThrowMalformed();
        break;
      case Delimited(Answer::kResultFieldNumber):
        frame.result = in.Delimited();
        break;
      case Number(Answer::kFlagsFieldNumber):
        frame.flags = in.Varint();
        break;
      default:
        SkipUnknown(in, tag, Answer::kFlagsFieldNumber);
    }
  }
  return frame;
}

ReleaseFrame ReadRelease(std::string_view body) {
  ReleaseFrame frame;
  for (Reader in(body); !in.done();) {
    switch (const std::uint64_t tag = in.Varint()) {
      case Number(Release::kIdFieldNumber):
        frame.id = in.Varint();
        break;
      case Number(Release::kCountFieldNumber):
        frame.count = in.Varint();
        break;
      case Number(Release::kMemoryFieldNumber):
        frame.memory = static_cast<std::int64_t>(in.Varint());
        break;
      default:
        SkipUnknown(in, tag, Release::kMemoryFieldNumber);
    }
  }
  return frame;
}

BindFrame ReadBind(std::string_view body) {
  BindFrame frame;
  for (Reader in(body); !in.done();) {
    switch (const std::uint64_t tag = in.Varint()) {
      case Number(wire::Bind::kNumberFieldNumber):
        frame.number = in.Varint();
        break;
      case Delimited(wire::Bind::kMessageFieldNumber):
        frame.message = in.Delimited();
        break;
      default:
        SkipUnknown(in, tag, wire::Bind::kMessageFieldNumber);
    }
  }
  return frame;
}

PartFrame ReadPart(std::string_view body) {
  PartFrame frame;
  for (Reader in(body); !in.done();) ReadPartField(in, in.Varint(), frame);
  return frame;
}

std::optional<PartFrame> ReadPartHead(std::string_view start, std::size_t body_bytes) {
  PartFrame frame;
  for (Reader in(start); in.left() > 2 * kMaxVarintBytes;) {
    const std::uint64_t tag = in.Varint();
    if (static_cast<WireType>(tag & 7) == WireType::kVarint) {
      ReadPartField(in, tag, frame);
      continue;
    }
    if (tag != Delimited(Part::kDataFieldNumber)) break;
    const std::uint64_t length = in.Varint();
    frame.data = start.substr(start.size() - in.left());
    if (length - frame.data.size() != body_bytes - start.size()) break;
    return frame;
  }
  return std::nullopt;
}

void Parse(std::string_view bytes, google::protobuf::Message& into) {
  CheckText(bytes, *into.GetDescriptor());
  if (!into.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) Reader::ThrowMalformed();
}

wire::Error ToWire(const Error& error) {
  constexpr std::size_t kLongestMessage = 8192;
  constexpr std::size_t kLongestExceptionName = 255;
  const std::string& message = error.message();
  wire::Error wired;
  wired.set_code(static_cast<wire::Error::Code>(error.code()));
  wired.set_message(message.size() <= kLongestMessage && IsUtf8(message)
                        ? message
                        : Printable(message, kLongestMessage));
  wired.set_may_have_run(error.may_have_run());
  wired.set_application_code(error.application_code());
  if (!error.exception_type().empty())
    wired.set_exception(Printable(error.exception_type(), kLongestExceptionName - 3));
  if (error.exception_fields().is_nil()) return wired;
  const Result<std::string> fields = Try([&] { return EncodeAlone(error.exception_fields()); });
  fields.ok() ? wired.set_fields(fields.value())
              : void(wired.mutable_message()->append(
                    " (its fields cannot travel: " + fields.error().message() + ")"));
  return wired;
}

Error FromWire(const wire::Error& wired) {
  const bool known =
      wire::Error::Code_IsValid(wired.code()) && wired.code() != wire::Error::UNKNOWN;
  Error error = Error::Raised(wired.message(), wired.application_code());
  if (!wired.exception().empty())
    error = std::move(error).WithException(wired.exception(), DecodeAlone(wired.fields()));
  return std::move(error)
      .With(known ? static_cast<Code>(wired.code()) : Code::kRaised)
      .With(wired.may_have_run() ? Ran::kMaybe : Ran::kNo);
}

}  // namespace objwire::proto
