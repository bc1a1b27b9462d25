// How a Session sends, receives and releases references.
#include "objwire/client/session/session.h"

namespace objwire::session {

std::vector<Ref> Session::ResolveStandIns(std::span<const Ref> references) const {
  std::vector<Ref> resolved;
  resolved.reserve(references.size());
  for (const Ref& reference : references) {
    // A stand-in travels as itself, and goes on rebinding, unless its object is at one of the ends.
    // A guard comes off only on the way home.
    Ref nearest = calls::Underlying(reference, calls::Guards::kKeep);
    Ref underlying = calls::Underlying(nearest);
    const calls::Route* route = calls::RouteOf(underlying);
    resolved.push_back(route == nullptr        ? std::move(nearest)
                       : route->peer() == this ? std::move(underlying)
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
  return {Code::kTooLarge, "a message of " + std::to_string(bytes) +
                               " bytes is past the limit of " + std::to_string(max_message_bytes_) +
                               "; send it in parts"};
}

std::string_view Session::WriteReferences(std::span<const Ref> references) {
  packed_references_.Clear(proto::kMaxEnvelopeBytes);
  for (const Ref& reference : references) {
    calls::Route* const route = calls::RouteOf(reference);
    const Import* import = route != nullptr && route->peer() == this
                               ? &static_cast<ImportRoute*>(route)->import()
                               : nullptr;
    if (import != nullptr && !import->is_promise) {
      packed_references_.Varint(2 * import->id + 1);
      continue;
    }
    const std::uint64_t id = exports_.Retain(reference);
    packed_references_.Varint(2 * id);
    if (route != nullptr && route->MarkHandedOn()) gone_notices_.push_back(id);
  }
  return packed_references_.view();
}

void Session::WriteGoneNotices() {
  for (; !gone_notices_.empty(); gone_notices_.pop_back()) {
    wire::Gone gone;
    gone.set_id(gone_notices_.back());
    proto::Write(wire::Frame::kGone, gone, out_);
  }
}

void Session::ReadReferences(std::string_view packed, std::vector<Ref>& out) {
  for (proto::Reader in(packed); !in.done();) {
    const std::uint64_t entry = in.Varint();
    const std::uint64_t id = entry / 2;
    if (imports_.size() >= 2 * ExportTable::kCapacity ||
        out.size() * proto::kMaxVarintBytes > context_->options().max_message_bytes) {
      throw Error(Code::kProtocol, "the peer sent too many references");
    }
    if (entry % 2 == 0) {
      out.push_back(imports_.ProxyFor(*this, id, false, id == ExportTable::kRootId ? 0 : 1));
    } else if (const Ref& own = exports_.Find(id)) {
      out.push_back(own);
    } else {
      out.push_back(BrokenProxy(
          *context_,
          Error(Code::kGone, "the object is gone; it was withdrawn, or its owner has left")));
    }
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
      throw Error(Code::kProtocol, "the peer released a promise that it does not hold");
    }
  }
  calls::Drop(std::move(released));
}

void Session::Revoke(const Ref& object) {
  {
    const std::lock_guard lock(lock_);
    const std::optional<std::uint64_t> id = exports_.Revoke(object);
    if (!id) return;
    gone_notices_.push_back(*id);
    WriteGoneNotices();
  }
  WantWrite(Urgency::kSoon, 0);
}

void Session::OnGone(std::uint64_t id) {
  std::unique_lock lock(lock_);
  const Ref proxy = imports_.Find(id);
  lock.unlock();
  if (proxy) calls::RouteOf(proxy)->MarkGone();
}

}  // namespace objwire::session
