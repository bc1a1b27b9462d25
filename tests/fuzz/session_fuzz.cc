// The connection state machine, under well-formed frames in any order, mixed with local calls.
#include "objwire/proto/signature.h"
#include "objwire/runtime/runtime.h"
#include "objwire/tests/fuzz/fuzz.h"
#include "objwire/tests/simulation/world/fake_connection.h"
#include "objwire/tests/simulation/world/scripted_peer.h"

namespace objwire::fuzz {
namespace {

using namespace std::chrono_literals;

struct Root {
  std::vector<Ref> kept;
  std::vector<Reply<Ref>> owed;
};

constexpr std::array<const char*, 5> kSelectors = {"echo:", "keep:", "later:", "make:", "absent:"};

Ref NewRoot() {
  [[maybe_unused]] static const Class kClass =
      Define<Root>("Root")
          .Method("echo:", [](Ref object) { return object; })
          .Method("keep:", [](Root& root, Ref object) { return root.kept.emplace_back(object); })
          .Method("later:",
                  [](Root& root, Ref, Reply<Ref> reply) { root.owed.push_back(std::move(reply)); })
          .Method("make:", [](Ref) { return Class::Root().Send<Ref, "new">(); })
          .Register();
  return New<Root>();
}

// Its numbers are small, so that frames often speak of the same calls and objects.
wire::Frame ChooseFrame(Choices& choices) {
  using google::protobuf::FieldDescriptor;
  wire::Frame frame;
  const auto* kinds = wire::Frame::descriptor();
  auto& body = *wire::Frame::GetReflection()->MutableMessage(
      &frame, kinds->field(static_cast<int>(choices.Below(kinds->field_count()))));
  const auto& reflection = *body.GetReflection();
  for (int i = 0; i < body.GetDescriptor()->field_count(); ++i) {
    const FieldDescriptor* field = body.GetDescriptor()->field(i);
    const FieldDescriptor::CppType type = field->cpp_type();
    if (field->is_repeated()) {
      for (std::uint32_t count = choices.Below(3);
           count > 0 && type == FieldDescriptor::CPPTYPE_UINT64; --count)
        reflection.AddUInt64(&body, field, choices.Below(8));
    } else if (type == FieldDescriptor::CPPTYPE_UINT32) {
      reflection.SetUInt32(&body, field, choices.Below(field->name() == "flags" ? 256 : 32));
    } else if (type == FieldDescriptor::CPPTYPE_UINT64) {
      reflection.SetUInt64(&body, field, choices.Below(4));
    } else if (type == FieldDescriptor::CPPTYPE_BOOL) {
      reflection.SetBool(&body, field, choices.Below(2) == 1);
    } else if (type == FieldDescriptor::CPPTYPE_ENUM) {
      reflection.SetEnumValue(&body, field, choices.Below(8) == 7 ? 1 : 0);
    } else if (field->type() == FieldDescriptor::TYPE_BYTES) {
      reflection.SetString(&body, field, {'\x08', static_cast<char>(choices.Below(3))});
    } else if (type == FieldDescriptor::CPPTYPE_MESSAGE && choices.Below(4) == 1) {
      reflection.MutableMessage(&body, field);
    }
  }
  if (frame.has_call()) frame.mutable_call()->set_timeout_ms(frame.call().timeout_ms() * 1000);
  return frame;
}

void Greet(simulation::ScriptedPeer& peer) {
  peer.Greet();
  wire::Frame frame;
  for (std::size_t i = 0; i < kSelectors.size(); ++i) {
    frame.mutable_bind()->set_number(i);
    wire::Message& message = *frame.mutable_bind()->mutable_message();
    message.set_selector(kSelectors.at(i));
    *message.mutable_signature() = proto::ToWire(internal::SignatureOf<Ref, Ref>());
    peer.Send(frame);
  }
  Require(peer.session->open(), "the greeting is accepted");
}

}  // namespace

void Fuzz(std::string_view input) {
  simulation::LoneNode lone;
  const Ref object = NewRoot();
  Root& root = *object.If<Root>();
  simulation::ScriptedPeer peer(lone.world, *lone.node, object);
  const std::shared_ptr<session::Session> session = peer.session;
  Greet(peer);
  root.kept.push_back(session->RootProxy());

  std::vector<Future<Ref>> sent;
  for (Choices choices(input); !choices.done() && !session->ended();) {
    const auto any = [&] { return root.kept[choices.Below(root.kept.size())]; };
    if (const std::uint32_t action = choices.Below(16); action == 0) {
      const Ref target = any();
      if (target) sent.push_back(target.SendAsync<Ref, "echo:">(any()));
    } else if (action == 1 && !root.owed.empty()) {
      Reply<Ref> reply = std::move(root.owed.back());
      root.owed.pop_back();
      reply.Send(any());
    } else if (action == 2 && root.kept.size() > 1) {
      root.kept.pop_back();
    } else if (action == 3) {
      lone.world.Advance(700ms);
    } else if (action == 4) {
      peer.Read();
    } else {
      peer.Send(ChooseFrame(choices));
    }
  }
  peer.HangUp();
  for (; !root.owed.empty(); lone.world.Settle()) std::exchange(root.owed, {});
  for (const Future<Ref>& future : sent) Require(future.ready(), "every call ends");
  Require(session->Exports().empty(), "every export is released");
  root.kept.clear();
}

}  // namespace objwire::fuzz
