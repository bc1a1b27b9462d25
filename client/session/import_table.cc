#include "objwire/client/session/import_table.h"

#include "objwire/client/session/session.h"

namespace objwire::session {
namespace {

Ref LiveProxy(const Import& import) {
  return import.proxy != nullptr && TryRetain(import.proxy) ? Ref::Adopt(import.proxy) : nullptr;
}

}  // namespace

ImportRoute::~ImportRoute() {
  if (!context().forked()) session_->ProxyDestroyed(import_, object());
}

bool ImportRoute::Start(calls::CallPtr call, calls::Room room) {
  return session_->Start(import_, gone(), std::move(call), room);
}

calls::Context& ImportRoute::context() const { return session_->context(); }
calls::Peer* ImportRoute::peer() const { return session_.get(); }

std::string ImportRoute::Name() const {
  if (import_.id == ExportTable::kRootId) return session_->name();
  return "object " + std::to_string(import_.id) + " of " + session_->name();
}

Ref ImportTable::ProxyFor(Session& session, std::uint64_t id, bool is_promise,
                          std::uint64_t receipts) {
  Import& import = imports_[KeyOf(id, is_promise)];
  import.receipts += receipts;
  if (Ref proxy = LiveProxy(import)) return proxy;
  if (import.proxies == 0 && import.calls_in_flight == 0) {
    import.id = id;
    import.is_promise = is_promise;
  }
  Ref proxy = calls::Route::MakeProxy<ImportRoute>(
      "ImportProxy", std::static_pointer_cast<Session>(session.shared_from_this()), import);
  MarkRevivable(proxy.object());
  import.proxy = proxy.object();
  ++import.proxies;
  return proxy;
}

Ref ImportTable::Find(std::uint64_t id) const {
  const auto found = imports_.find(KeyOf(id, false));
  return found != imports_.end() ? LiveProxy(found->second) : nullptr;
}

std::vector<Ref> ImportTable::All() const {
  std::vector<Ref> proxies;
  for (const auto& [key, import] : imports_) {
    if (Ref proxy = LiveProxy(import)) proxies.push_back(std::move(proxy));
  }
  return proxies;
}

void ImportTable::Collect(Import& import, proto::Buffer* out) {
  if (import.proxies != 0 || import.calls_in_flight.load(std::memory_order_relaxed) != 0) return;
  if (out != nullptr && (import.is_promise || import.receipts != 0))
    Write(proto::ReleaseFrame{import.id, import.receipts}, *out);
  imports_.erase(KeyOf(import.id, import.is_promise));
}

}  // namespace objwire::session
