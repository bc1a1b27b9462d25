#include "objwire/broker/broker.h"

#include <unistd.h>

#include <algorithm>

#include "objwire/broker/cluster/etcd_registry.h"
#include "objwire/broker/root.h"
#include "objwire/client/calls/send.h"
#include "objwire/client/hosted.h"
#include "objwire/client/io/cpus.h"

namespace objwire::broker {
namespace {

using io::Address;

std::vector<Address> AddressesOf(const Settings& settings) {
  std::vector<Address> addresses;
  addresses.reserve(settings.listen.size());
  for (const std::string& address : settings.listen) addresses.push_back(Address::Parse(address));
  if (addresses.empty()) addresses.push_back(Address::Default());
  return addresses;
}

std::shared_ptr<const access::Gate> MakeGate(const Settings& settings) {
  access::GateSettings gate = access::GateSettings::From(settings.node);
  gate.tokens.insert(settings.tokens.begin(), settings.tokens.end());
  gate.revoked = settings.revoked;
  gate.policy = settings.policy;
  return std::make_shared<const access::Gate>(std::move(gate), AddressesOf(settings));
}

std::string Advertised(const Settings& settings, const std::vector<Address>& bound) {
  if (!settings.advertise.empty()) return settings.advertise;
  Address address = *std::ranges::max_element(bound, {}, &Address::scheme);
  if (address.place == "0.0.0.0" || address.place == "::") {
    std::array<char, 256> host{};
    gethostname(host.data(), host.size() - 1);
    address.place = host.data();
  }
  return address.ToString();
}

std::shared_ptr<Parts> StartParts(const Settings& settings) {
  Broker::Check(settings);
  return std::make_shared<Parts>(Parts{nodes::Core::Start(settings.node)});
}

// Each callback holds its part weakly, as the part outlives the broker only while a thread is
// stuck.
template <class Part, class... Args>
std::function<void(Args...)> Weakly(const std::shared_ptr<Part>& part,
                                    void (Part::*method)(Args...)) {
  return [weak = std::weak_ptr(part), method](Args... arguments) {
    if (const auto alive = weak.lock()) ((*alive).*method)(std::forward<Args>(arguments)...);
  };
}

void Assemble(const std::shared_ptr<Parts>& shared, const Settings& settings) {
  Parts& parts = *shared;
  nodes::Core& core = *parts.core;
  calls::NodeContext& context = core.context();
  core.acceptor().Bind(AddressesOf(settings), MakeGate(settings));

  parts.mesh = std::make_shared<Mesh>(core);
  if (settings.etcd.endpoints.empty()) {
    parts.registry = std::make_shared<MemoryRegistry>(context.id());
  } else {
    // The names of a broker that falls silent are kept until its clients have noticed, and moved.
    EtcdSettings store = settings.etcd;
    store.lease = std::max(store.lease,
                           std::chrono::ceil<std::chrono::seconds>(
                               std::min<Clock::duration>(settings.node.silence_timeout.duration(),
                                                         std::chrono::hours(1)) *
                               3 / 2));
    const auto etcd = std::make_shared<EtcdRegistry>(
        store, context.id(),
        Member{Advertised(settings, core.acceptor().addresses()), parts.mesh->secret()},
        Weakly(parts.mesh, &Mesh::SetMembers));
    parts.registry = etcd;
    parts.etcd_trouble = [etcd] { return etcd->trouble(); };
  }
  parts.directory =
      std::make_shared<Directory>(context, *parts.registry, *parts.mesh, core.name_waiters());
  parts.directory->lost_here = [&core](const std::string& name) { core.publisher().Lost(name); };
  parts.topics = std::make_shared<Topics>(context, *parts.mesh);
  parts.root = MakeRoot(shared);
  core.ActAsBroker(parts.root, RootPermissions());
  core.sessions().SpreadOver(settings.io_threads != 0 ? settings.io_threads
                                                      : io::Cpus::OfThisProcess().cores);
  core.sessions().WhenEnded(Weakly(parts.topics, &Topics::SessionEnded));

  parts.mesh->Start({.linked =
                         [directory = Weakly(parts.directory, &Directory::Linked),
                          topics = Weakly(parts.topics, &Topics::Linked)](std::uint64_t broker) {
                           directory();
                           topics(broker);
                         },
                     .unlinked = Weakly(parts.topics, &Topics::Unlinked)});
  parts.mesh->SetCredentials(settings.node);
  parts.registry->Start({.changed = Weakly(parts.directory, &Directory::Changed),
                         .lost = Weakly(parts.directory, &Directory::Lost)});
}

}  // namespace

void Broker::Check(const Settings& settings) {
  MakeGate(settings);
  broker::Check(settings.etcd, settings.node.insecure);
  if (!settings.advertise.empty()) Address::Parse(settings.advertise);
  for (const std::string& plugin : settings.plugins) {
    if (::access(plugin.c_str(), R_OK) != 0)
      throw Error(Code::kMisuse, "cannot read the plug-in " + Printable(plugin));
  }
}

Broker::Broker(Settings settings)
    : settings_(std::move(settings)),
      parts_(StartParts(settings_)),
      node_(parts_->core->MakeNode()) {
  try {
    Assemble(parts_, settings_);
    parts_->core->Listen();
    for (const std::string& plugin : settings_.plugins) {
      for (Handle& handle : Hosted::Load(plugin, node_)) hosted_.push_back(std::move(handle));
    }
  } catch (...) {
    Stop();
    throw;
  }
}

Broker::~Broker() { Stop(); }

void Broker::Stop() {
  if (parts_->core->context().closing()) return;
  // This only stops the dialling; calls on the links still finish.
  if (parts_->mesh != nullptr) parts_->mesh->Close();
  node_.Close();
  hosted_.clear();
  if (parts_->registry != nullptr) parts_->registry->Stop();
  if (parts_->directory != nullptr) parts_->directory->Clear();
}

std::vector<std::string> Broker::Reload(Settings settings) {
  Check(settings);
  std::vector<std::string> waiting;
  const auto keep = [&](const char* name, auto member) {
    if (member(settings) != member(settings_)) waiting.emplace_back(name);
  };
  keep("listen", [](const Settings& all) { return all.listen; });
  keep("plugins", [](const Settings& all) { return all.plugins; });
  keep("io_threads", [](const Settings& all) { return all.io_threads; });
  keep("cluster", [](const Settings& all) { return std::pair(all.etcd, all.advertise); });
  keep("limits", [](const Settings& all) {
    const NodeOptions& node = all.node;
    return std::tuple(node.per_peer, node.max_message_bytes, node.max_logins,
                      node.connect_timeout.duration(), node.silence_timeout.duration(),
                      node.drain_timeout.duration());
  });
  keep("insecure", [](const Settings& all) { return all.node.insecure; });
  if (settings.etcd == settings_.etcd && ReadTlsFiles(settings.etcd) != etcd_tls_files_)
    waiting.emplace_back("the TLS files for etcd");
  settings.listen = settings_.listen;
  // The gate heeds it at once if it is turned off, but not if it is turned on.
  settings.node.insecure = settings.node.insecure && settings_.node.insecure;
  const auto gate = MakeGate(settings);

  nodes::Core& core = *parts_->core;
  {
    // No introduction is made meanwhile, so each that has the old rights comes before the notice.
    const Handle turn = HoldIntroductions(parts_->root);
    core.acceptor().Replace(gate);
  }
  parts_->mesh->SetCredentials(settings.node);
  for (const auto& session : core.sessions().All()) {
    if (!session->usable() || !session->peer().takes_sockets) continue;
    calls::Ask<void, "reconsider">(core.context(), session->RootProxy(), std::chrono::minutes(1),
                                   [](const Result<void>& /*answer*/) {});
  }
  return waiting;
}

std::vector<std::string> Broker::addresses() const { return node_.addresses(); }

std::optional<std::string> Broker::Trouble() const {
  if (parts_->core->context().closing()) return "stopping";
  const std::optional<Error> trouble = parts_->etcd_trouble ? parts_->etcd_trouble() : std::nullopt;
  return trouble ? std::optional(trouble->message()) : std::nullopt;
}

}  // namespace objwire::broker
