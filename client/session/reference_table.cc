#include "objwire/client/session/reference_table.h"

namespace objwire::session {

ReferenceTable::ReferenceTable(Importer& connection, Output& output, Ref root)
    : connection_(connection),
      output_(output),
      payload_limit_(connection.node().options().max_message_bytes),
      exports_(std::move(root)) {}

Error ReferenceTable::Misfit(std::size_t bytes) const {
  if (bytes <= payload_limit_) {
    return {Code::kOverloaded, connection_.name() + " holds the limit of " +
                                   std::to_string(ExportTable::kCapacity) + " objects"};
  }
  return {Code::kTooLarge,
          "a message of " + std::to_string(bytes) + " bytes is past the limit of " +
              std::to_string(payload_limit_) +
              "; send it as a stream of smaller items, or raise max_message_bytes at both ends"};
}

ReferenceTable::List ReferenceTable::MakeList(std::span<const Ref> references) {
  List list;
  const auto add = [&list](std::uint64_t entry) {
    std::array<std::uint8_t, proto::kMaxVarintBytes> bytes{};
    const std::size_t size = proto::PutVarint(bytes.data(), entry) - bytes.data();
    list.packed.append(reinterpret_cast<const char*>(bytes.data()), size);
  };
  for (std::size_t index = 0; index < references.size(); ++index) {
    const Ref& reference = references[index];
    auto guard = connection_.node().membrane().SplitGuard(reference, connection_);
    const Import* import = ImportTable::Behind(guard ? guard->second : reference, connection_);
    if (import != nullptr && !import->is_promise) {
      if (guard) {
        guard->first.set_index(index);
        proto::Write(wire::Frame::kGuarded, guard->first, output_.frames());
      }
      add(2 * import->id + 1);
      continue;
    }
    const std::uint64_t id = exports_.Retain(reference);
    add(2 * id);
    if (calls::Route* route = calls::RouteOf(reference);
        route != nullptr && route->MarkHandedOn(connection_.id())) {
      list.gone.push_back(id);
    }
  }
  return list;
}

void ReferenceTable::WriteGone(std::uint64_t id) {
  wire::Gone gone;
  gone.set_id(id);
  proto::Write(wire::Frame::kGone, gone, output_.frames());
}

void ReferenceTable::ReadList(std::string_view packed, std::vector<Ref>& out) {
  calls::NodeContext& node = connection_.node();
  Ref revoked;
  for (proto::Reader in(packed); !in.done();) {
    const std::uint64_t entry = in.Varint();
    const std::uint64_t id = entry / 2;
    if (imports_.size() >= 2 * ExportTable::kCapacity ||
        out.size() * proto::kMaxVarintBytes > node.options().max_message_bytes) {
      throw Error(Code::kProtocolError, "the peer sent too many references");
    }
    if (entry % 2 == 0) {
      out.push_back(imports_.ProxyFor(connection_, id, false, id == ExportTable::kRootId ? 0 : 1));
    } else if (const Ref& own = exports_.Find(id)) {
      out.push_back(own);
    } else {
      if (!revoked) revoked = BrokenProxy(node, calls::ObjectGone());
      out.push_back(revoked);
    }
  }
}

const Ref& ReferenceTable::TargetOf(const proto::CallFrame& frame) const {
  if ((frame.flags & wire::PIPELINED) == 0) [[likely]]
    return exports_.Find(frame.target);
  const auto promise = promises_.find(frame.target);
  if (promise == promises_.end())
    throw Error(Code::kProtocolError, "a call is pipelined on a promise that is not held");
  return promise->second;
}

void ReferenceTable::KeepPromise(std::uint64_t number, const Ref& promise) {
  if (promises_.size() >= ExportTable::kCapacity || !promises_.try_emplace(number, promise).second)
    throw Error(Code::kProtocolError, "the peer reused a promise, or holds too many");
}

Ref ReferenceTable::Release(const proto::ReleaseFrame& frame) {
  if (frame.count != 0) return exports_.Release(frame.id, frame.count);
  const auto promise = promises_.extract(frame.id);
  if (promise.empty())
    throw Error(Code::kProtocolError, "the peer released a promise that it does not hold");
  return std::move(promise.mapped());
}

void ReferenceTable::Revoke(const Ref& object, bool lets_go, Followup& followup) {
  const std::optional<std::uint64_t> id = exports_.IdIfHeld(object);
  if (!id) return;
  if (lets_go) exports_.Revoke(*id);
  WriteGone(*id);
  followup.WantWrite(Urgency::kSoon);
}

std::pair<std::uint64_t, Ref> ReferenceTable::NewPromise() {
  ++last_promise_;
  return {last_promise_, imports_.ProxyFor(connection_, last_promise_, true, 0)};
}

void ReferenceTable::OnProxyDestroyed(Import& import, const internal::Object* proxy,
                                      Followup& followup) {
  if (import.proxy == proxy) import.proxy = nullptr;
  --import.proxies;
  Collect(import, followup);
}

void ReferenceTable::Collect(Import& import, Followup& followup) {
  if (imports_.Collect(import, ended_ ? nullptr : &output_.frames()))
    followup.WantWrite(Urgency::kWhenever);
}

void ReferenceTable::End(Followup& followup) {
  ended_ = true;
  followup.MarkGone(imports_.All());
  std::vector<Ref> released = exports_.Clear();
  for (auto& [number, promise] : std::exchange(promises_, {}))
    released.push_back(std::move(promise));
  followup.Drop(std::move(released));
}

}  // namespace objwire::session
