#include "objwire/client/node/core.h"

#include <unistd.h>

#include <algorithm>
#include <future>
#include <thread>

#include "objwire/client/calls/builtins.h"
#include "objwire/client/io/log.h"

namespace objwire::nodes {

using session::Link;
using std::chrono::milliseconds;

namespace {

void CheckCredentials(const io::Address& address, const NodeOptions& options) {
  const auto needs = [&address](const char* what) {
    return Error(Code::kMisuse, "listening on " + address.ToString() + " needs " + what);
  };
  const bool open_to_all = options.token.empty() && !options.insecure;
  if (address.scheme == io::Address::Scheme::kTcp && open_to_all)
    throw needs("a token (--token-file), as any user could connect");
  if (address.scheme != io::Address::Scheme::kTls) return;
  if (options.identity_file.empty())
    throw needs("a certificate and key (--identity); `objwire ca` makes them");
  if (open_to_all && options.ca_file.empty())
    throw needs("an authority for clients (--ca) or a token (--token-file)");
}

}  // namespace

std::shared_ptr<Core> Core::Start(NodeOptions options) {
  calls::InstallBuiltins();
  auto core = std::make_shared<Core>(std::move(options));
  core->ActAs(core->publisher_.MakeRoot(), nullptr);
  core->context_->revoke = [weak = std::weak_ptr(core)](const Ref& object) {
    if (const auto alive = weak.lock()) {
      for (const auto& link : alive->AllLinks()) link->Revoke(object);
    }
  };
  core->context_->scheduler().Start();
  // An executor's thread must be known before its first blocking send, to run calls that come back.
  if (core->context_->options().executor) core->context_->Execute([] {});
  return core;
}

Core::Core(NodeOptions options) : context_(std::make_shared<calls::Context>(std::move(options))) {}

void Core::ActAs(Ref root, std::function<void(const Link&)> link_ended) {
  root_ = std::move(root);
  context_->root = root_.object();
  link_ended_ = std::move(link_ended);
}

void Core::Connect(std::vector<io::Address> addresses) {
  const auto introduced = [this](const wire::Introduce& introduction, io::Descriptor socket) {
    Introduced(introduction, std::move(socket));
  };
  uplink_ = std::make_unique<Uplink>(*this, std::move(addresses), introduced);
  const Result<Ref> first = Try([this] { return uplink_->Root(); });
  if (!first.ok() && !Uplink::MayPass(first.error())) throw Error(first.error());
}

void Core::Listen(const std::vector<io::Address>& addresses) {
  const NodeOptions& options = context_->options();
  for (const io::Address& address : addresses) {
    CheckCredentials(address, options);
    if (address.scheme == io::Address::Scheme::kTls && !tls_)
      tls_.emplace(options, io::TlsContext::Side::kServer);
    listeners_.push_back(io::Listener::Bind(context_->scheduler(), address, options.insecure));
  }
  RunAsLeader([this] {
    for (const auto& listener : listeners_) {
      listener->Start([this, scheme = listener->address().scheme](io::Accepted peer) {
        Accept(std::move(peer), scheme);
      });
    }
  });
}

void Core::Accept(io::Accepted peer, io::Address::Scheme scheme) {
  session::SessionOptions options{.name = std::move(peer.name)};
  if (peer.user != geteuid() && peer.user != 0) {
    options.token = context_->options().token;
    if (peer.user) options.refusal = "this socket belongs to another user";
  }
  if (scheme == io::Address::Scheme::kTls) {
    options.tls = tls_->Accept();
    if (!context_->options().ca_file.empty())
      options.refusal = "a certificate is needed; set OBJWIRE_IDENTITY";
  }
  AddLink(std::move(peer.socket), std::move(options), {});
}

void Core::Introduced(const wire::Introduce& introduction, io::Descriptor socket) {
  const std::uint64_t node = introduction.node();
  const auto forget = [this, node](Link& link, const Error& /*reason*/) {
    const std::lock_guard lock(mutex_);
    const auto [first, last] = direct_links_.equal_range(node);
    direct_links_.erase(std::find_if(
        first, last, [&link](const auto& entry) { return entry.second.get() == &link; }));
  };
  auto link = AddLink(std::move(socket),
                      {.name = "a node on this host", .speaks_first = introduction.speaks_first()},
                      {.ended = forget});
  const std::lock_guard lock(mutex_);
  if (link != nullptr) direct_links_.emplace(node, std::move(link));
}

std::shared_ptr<Link> Core::AddLink(io::Descriptor socket, session::SessionOptions options,
                                    session::LinkEvents events) {
  if (context_->closed) return nullptr;
  options.root = root_;
  events.opened = [next = std::move(events.opened)](Link& link) {
    io::LogInfo(link.name() + " connected");
    if (next) next(link);
  };
  events.ended = [this, next = std::move(events.ended)](Link& link, const Error& reason) {
    const bool ordinary = reason.code() == Code::kPeerLost || next != nullptr;
    (ordinary ? io::LogInfo : io::LogWarning)(link.name() + " disconnected: " + reason.message());
    if (next) next(link, reason);
    if (link_ended_) link_ended_(link);
    const std::lock_guard lock(mutex_);
    links_.erase(&link);
    links_changed_.notify_all();
  };
  std::shared_ptr<Link> link =
      Link::Make(context_, std::move(socket), std::move(options), std::move(events));
  {
    const std::lock_guard lock(mutex_);
    links_.emplace(link.get(), link);
  }
  link->Run();
  return link;
}

std::shared_ptr<Link> Core::DirectLink(std::uint64_t node) const {
  // Always the oldest, so that one object keeps one proxy and its calls one order.
  const std::lock_guard lock(mutex_);
  const auto [first, last] = direct_links_.equal_range(node);
  return first != last ? first->second : nullptr;
}

Core::Links Core::AllLinks() const {
  Links links;
  const std::lock_guard lock(mutex_);
  for (const auto& [key, link] : links_) links.push_back(link);
  return links;
}

Ref Core::Directory() {
  if (context_->closed) throw Error(Code::kGone, "this node is closed");
  return uplink_ != nullptr ? uplink_->Root() : root_;
}

std::vector<std::string> Core::addresses() const {
  std::vector<std::string> addresses;
  addresses.reserve(listeners_.size());
  for (const auto& listener : listeners_) addresses.push_back(listener->address().ToString());
  return addresses;
}

NodeStats Core::Stats() const {
  NodeStats total;
  for (const auto& link : AllLinks()) {
    const session::SessionStats stats = link->Stats();
    ++total.connections;
    total.exports += stats.exports;
    total.imports += stats.imports;
    total.calls_sent += stats.calls_sent;
    total.calls_received += stats.calls_received;
    total.queued_bytes += stats.queued_bytes;
  }
  return total;
}

void Core::RunAsLeader(const std::function<void()>& function) {
  const auto finished = std::make_shared<std::promise<void>>();
  context_->scheduler().Lead([&function, finished] {
    function();
    finished->set_value();
  });
  finished->get_future().wait();
}

void Core::AwaitLinks(Clock::time_point deadline, bool (*done)(const Link&)) {
  const auto finished = [done](const auto& link) { return link->ended() || done(*link); };
  for (Links links = AllLinks(); Clock::now() < deadline;) {
    std::erase_if(links, finished);
    if (links.empty()) return;
    std::unique_lock lock(mutex_);
    if (!links.front()->ended()) links_changed_.wait_for(lock, milliseconds(1));
  }
}

void Core::Close() {
  if (context_->forked()) {
    // Its threads are not here to be joined, and its locks may be held.
    [[maybe_unused]] static std::atomic<const void*> abandoned;
    abandoned = new std::shared_ptr(shared_from_this());
    return;
  }
  if (context_->closed.exchange(true)) return;
  const calls::Call* serving = calls::Call::Current();
  if (io::Thread::Current().serving == &context_->scheduler() ||
      (serving != nullptr && &serving->context() == context_.get())) {
    return std::thread([self = shared_from_this()] { self->Shutdown(); }).detach();
  }
  Shutdown();
}

void Core::Shutdown() {
  const Clock::duration grace = context_->options().close_grace.duration();
  const Clock::time_point deadline = Clock::now() + grace;
  // Names go first, so that a call that is refused finds its way to a successor or a replica.
  publisher_.RetractAll(deadline);
  for (const auto& link : AllLinks()) link->Refuse();
  RunAsLeader([this] {
    for (const auto& listener : listeners_) listener->Close();
    if (uplink_ != nullptr) uplink_->Close();
  });
  AwaitLinks(deadline, [](const Link& link) {
    const session::SessionStats stats = link.Stats();
    return stats.calls_received == 0 && stats.unsent_calls == 0;
  });

  if (Clock::now() >= deadline && grace > Clock::duration::zero())
    io::LogWarning("closing with calls still unfinished after close_grace");
  context_->Abandon();

  // Closing a socket with input unread can destroy its output, so the peer hangs up first. Only
  // one-way calls are worth a long wait for that.
  for (const auto& link : AllLinks()) link->SayGoodbye();
  AwaitLinks(deadline, [](const Link& link) {
    return link.Stats().oneway_calls_sent == 0 && link.flushed();
  });
  AwaitLinks(Clock::now() + milliseconds(100), [](const Link& /*link*/) { return false; });
  RunAsLeader([this] {
    for (const auto& link : AllLinks()) link->End(Error(Code::kPeerLost, "this node was closed"));
  });

  context_->scheduler().Stop(grace);
  publisher_.Clear();
  finder_.Clear();
  link_ended_ = nullptr;
}

}  // namespace objwire::nodes
