// How a Session sends, receives and releases references.
#include "objwire/client/calls/guard.h"
#include "objwire/client/session/session.h"

namespace objwire::session {

std::vector<Ref> Session::ResolveStandIns(std::span<const Ref> references) const {
  std::vector<Ref> resolved;
  resolved.reserve(references.size());
  for (const Ref& reference : references) {
    // A stand-in travels as itself, and goes on rebinding, unless its object is at one of the ends.
    // A guard comes off only on the way to the owner itself.
    Ref nearest = calls::Underlying(reference, calls::Guards::kKeep);
    Ref underlying = calls::Underlying(nearest);
    const calls::Route* route = calls::RouteOf(underlying);
    const bool home = route != nullptr && route->peer() == this;
    resolved.push_back(home && !BetweenBrokers()  ? std::move(underlying)
                       : home || route == nullptr ? std::move(nearest)
                                                  : Ref(reference));
  }
  return resolved;
}

bool Session::Fits(std::size_t bytes, std::size_t references) const {
  return bytes <= max_message_bytes_ && exports_.HasRoomFor(references);
}

Error Session::Misfit(std::size_t bytes) const {
  if (bytes <= max_message_bytes_)
    return {Code::kOverloaded,
            name_ + " holds the limit of " + std::to_string(ExportTable::kCapacity) + " objects"};
  return {Code::kTooLarge,
          "a message of " + std::to_string(bytes) + " bytes is past the limit of " +
              std::to_string(max_message_bytes_) +
              "; split it over several calls, or raise max_message_bytes at both ends"};
}

std::string_view Session::WriteReferences(std::span<const Ref> references) {
  packed_references_.clear();
  if (packed_references_.capacity() > proto::kMaxEnvelopeBytes) packed_references_.shrink_to_fit();
  const auto pack = [this](std::uint64_t entry) {
    std::array<std::uint8_t, proto::kMaxVarintBytes> bytes{};
    const std::size_t size = proto::PutVarint(bytes.data(), entry) - bytes.data();
    packed_references_.append(reinterpret_cast<const char*>(bytes.data()), size);
  };
  const auto import_of = [this](const Ref& proxy) -> const Import* {
    const calls::Route* route = calls::RouteOf(proxy);
    const Import* import = route != nullptr && route->peer() == this
                               ? &static_cast<const ImportRoute*>(route)->import()
                               : nullptr;
    return import != nullptr && !import->is_promise ? import : nullptr;
  };
  for (const Ref& reference : references) {
    calls::Route* const route = calls::RouteOf(reference);
    const auto* guard = BetweenBrokers() ? reference.If<calls::Guard>() : nullptr;
    if (const Import* import = import_of(guard != nullptr ? guard->target() : reference)) {
      if (guard != nullptr) {
        wire::Guarded guarded;
        guarded.set_index(&reference - references.data());
        guarded.set_name(guard->Name());
        guarded.set_callback(guard->side() == calls::Guard::Side::kCallers);
        proto::Write(wire::Frame::kGuarded, guarded, out_);
      }
      pack(2 * import->id + 1);
      continue;
    }
    const std::uint64_t id = exports_.Retain(reference);
    pack(2 * id);
    if (route != nullptr && route->MarkHandedOn(*this)) gone_notices_.push_back(id);
  }
  return packed_references_;
}

void Session::WriteGoneNotices() {
  for (; !gone_notices_.empty(); gone_notices_.pop_back()) {
    wire::Gone gone;
    gone.set_id(gone_notices_.back());
    proto::Write(wire::Frame::kGone, gone, out_);
  }
}

void Session::ReadReferences(std::string_view packed, std::vector<Ref>& out) {
  Ref lost;
  for (proto::Reader in(packed); !in.done();) {
    const std::uint64_t entry = in.Varint();
    const std::uint64_t id = entry / 2;
    if (imports_.size() >= 2 * ExportTable::kCapacity ||
        out.size() * proto::kMaxVarintBytes > context_->options().max_message_bytes) {
      throw Error(Code::kProtocolError, "the peer sent too many references");
    }
    if (entry % 2 == 0) {
      out.push_back(imports_.ProxyFor(*this, id, false, id == ExportTable::kRootId ? 0 : 1));
    } else if (const Ref& own = exports_.Find(id)) {
      out.push_back(own);
    } else {
      if (!lost) {
        lost = BrokenProxy(*context_, calls::ObjectGone());
      }
      out.push_back(lost);
    }
  }
}

void Session::RestoreGuards(std::vector<Ref>& references) {
  using Side = calls::Guard::Side;
  for (const wire::Guarded& guarded : std::exchange(guarded_, {})) {
    if (guarded.index() >= references.size()) continue;
    Ref& reference = references[guarded.index()];
    reference = calls::Guard::Wrap(*context_, guarded.name(), std::move(reference),
                                   guarded.callback() ? Side::kCallers : Side::kOwners);
  }
}

void Session::ProxyDestroyed(Import& import, const internal::Object* proxy) {
  {
    const std::lock_guard lock(lock_);
    if (import.proxy == proxy) import.proxy = nullptr;
    --import.proxies;
    const std::size_t before = out_.size();
    imports_.Collect(import, open() ? &out_ : nullptr);
    if (out_.size() == before) return;
  }
  WantWrite(Urgency::kWhenever, 0);
}

void Session::OnRelease(const proto::ReleaseFrame& frame) {
  Ref released;
  {
    const std::lock_guard lock(lock_);
    if (frame.count != 0) {
      released = exports_.Release(frame.id, frame.count);
    } else if (const auto promise = promises_.extract(frame.id)) {
      released = std::move(promise.mapped());
    } else {
      throw Error(Code::kProtocolError, "the peer released a promise that it does not hold");
    }
  }
  calls::Drop(std::move(released));
}

void Session::Revoke(const Ref& object) {
  // A proxy stays, so that a later call cannot be refused ahead of one that it has relayed.
  const bool relays = calls::Relays(object);
  {
    const std::lock_guard lock(lock_);
    const std::optional<std::uint64_t> id = exports_.IdIfHeld(object);
    if (!id) return;
    if (!relays) exports_.Revoke(*id);
    gone_notices_.push_back(*id);
    WriteGoneNotices();
  }
  WantWrite(Urgency::kSoon, 0);
}

std::vector<Ref> Session::Exports() const {
  const std::lock_guard lock(lock_);
  return exports_.All();
}

void Session::OnGone(std::uint64_t id) {
  std::unique_lock lock(lock_);
  const Ref proxy = imports_.Find(id);
  lock.unlock();
  if (proxy) calls::RouteOf(proxy)->MarkGone();
}

}  // namespace objwire::session
