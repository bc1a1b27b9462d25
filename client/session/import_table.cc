#include "objwire/client/session/import_table.h"

#include "objwire/client/session/export_table.h"
#include "objwire/proto/frame.h"

namespace objwire::session {
namespace {

// The route of a plain proxy.
class ImportRoute final : public calls::Route {
 public:
  ImportRoute(std::shared_ptr<Importer> importer, Import& import)
      : importer_(std::move(importer)), import_(import) {}
  ~ImportRoute() override {
    if (!node().forked()) importer_->OnProxyDestroyed(import_, object());
  }

  bool Start(calls::CallPtr call, calls::WhenFull when_full) override {
    return importer_->Start(import_, gone(), std::move(call), when_full);
  }
  calls::NodeContext& node() const override { return importer_->node(); }
  std::string Name() const override {
    if (import_.id == ExportTable::kRootId) return importer_->name();
    return "object " + std::to_string(import_.id) + " of " + importer_->name();
  }
  calls::Connection* connection() const override { return importer_.get(); }
  std::size_t Load() const override {
    return import_.calls_in_flight.load(std::memory_order_relaxed);
  }
  void KeepOneOrder() override { import_.has_one_order = true; }

  const Import& import() const { return import_; }

 private:
  const std::shared_ptr<Importer> importer_;
  Import& import_;
};

Ref LiveProxy(const Import& import) {
  return import.proxy != nullptr && TryRetain(import.proxy) ? Ref::Adopt(import.proxy) : nullptr;
}

}  // namespace

Ref ImportTable::ProxyFor(Importer& importer, std::uint64_t id, bool is_promise,
                          std::uint64_t receipts) {
  const auto [entry, added] = imports_.try_emplace(KeyOf(id, is_promise));
  Import& import = entry->second;
  if (added) {
    import.id = id;
    import.is_promise = is_promise;
  }
  import.receipts += receipts;
  if (Ref proxy = LiveProxy(import)) return proxy;
  Ref proxy = calls::Route::MakeProxy<ImportRoute>(
      "ImportProxy", std::static_pointer_cast<Importer>(importer.shared_from_this()), import);
  MarkRevivable(proxy.object());
  import.proxy = proxy.object();
  ++import.proxies;
  return proxy;
}

const Import* ImportTable::Behind(const Ref& proxy, const Importer& importer) {
  const calls::Route* route = calls::RouteOf(proxy);
  if (route == nullptr || route->connection() != &importer) return nullptr;
  return &static_cast<const ImportRoute*>(route)->import();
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

bool ImportTable::Collect(Import& import, proto::Buffer* out) {
  if (import.proxies != 0 || import.calls_in_flight.load(std::memory_order_relaxed) != 0)
    return false;
  const bool releases = out != nullptr && (import.is_promise || import.receipts != 0);
  if (releases) Write(proto::ReleaseFrame{import.id, import.receipts}, *out);
  imports_.erase(KeyOf(import.id, import.is_promise));
  return releases;
}

}  // namespace objwire::session
