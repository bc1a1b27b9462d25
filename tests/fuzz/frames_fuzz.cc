// The hand-written frame reader, against stock protobuf wherever both accept the bytes.
#include "objwire/proto/frame.h"
#include "objwire/tests/fuzz/fuzz.h"

namespace objwire::fuzz {

void Fuzz(std::string_view input) {
  const auto header = proto::ReadHeader(input, 1 << 20);
  if (!header) return;
  if (input.size() < header->header_bytes + header->body_bytes) {
    const auto part = proto::ReadPartHead(input.substr(header->header_bytes), header->body_bytes);
    return Require(!part || part->data.end() == input.end(), "the rest of a part is its data");
  }
  const std::string_view body = input.substr(header->header_bytes, header->body_bytes);
  proto::Buffer again;
  switch (header->kind) {
    case wire::Frame::kCall: {
      const proto::CallFrame ours = proto::ReadCall(body);
      const auto stock = proto::Parse<wire::Call>(body);
      Require(ours.target == stock.target() && ours.arguments == stock.arguments(), "calls agree");
      proto::Write(ours, again);
      const proto::FrameHeader own = proto::ReadHeader(again.view(), SIZE_MAX).value();
      const proto::CallFrame back = proto::ReadCall(again.view().substr(own.header_bytes));
      Require(back.id == ours.id && back.references == ours.references, "a call survives a relay");
      break;
    }
    case wire::Frame::kAnswer: {
      const proto::AnswerFrame ours = proto::ReadAnswer(body);
      proto::ToWire(proto::FromWire(proto::Parse<wire::Error>(ours.error)));
      Require(ours.result == proto::Parse<wire::Answer>(body).result(), "answers agree");
      break;
    }
    case wire::Frame::kRelease:
      Require(proto::ReadRelease(body).id == proto::Parse<wire::Release>(body).id(),
              "releases agree");
      break;
    case wire::Frame::kPart:
      Require(proto::ReadPart(body).data == proto::Parse<wire::Part>(body).data(), "parts agree");
      break;
    case wire::Frame::kBind:
      Require(proto::ReadBind(body).message.size() <= body.size(), "a view lies in its frame");
      break;
    default:
      break;
  }
}

}  // namespace objwire::fuzz
