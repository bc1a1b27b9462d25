#include "objwire/tests/simulation/program.h"

#include <algorithm>
#include <format>
#include <numeric>

#include "objwire/client/calls/route.h"

namespace objwire::simulation {
namespace {

using namespace std::chrono_literals;

enum Mode : std::uint8_t { kOneway, kAsync, kBlocking, kModes };

template <class T>
T TakeAny(World& world, std::vector<T>& items) {
  const auto place = items.begin() + static_cast<std::ptrdiff_t>(world.Below(items.size()));
  T item = std::move(*place);
  items.erase(place);
  return item;
}

}  // namespace

void Program::Run() {
  static constexpr std::array<void (Program::*)(), kActions> kAll = {&Program::LookUp,
                                                                     &Program::MakeOwn,
                                                                     &Program::Forget,
                                                                     &Program::Call,
                                                                     &Program::Burst,
                                                                     &Program::AskForObject,
                                                                     &Program::Collect,
                                                                     &Program::PipelineAndCollect,
                                                                     &Program::PassPromiseToOwner,
                                                                     &Program::EchoPromise,
                                                                     &Program::Reenter,
                                                                     &Program::Cancel,
                                                                     &Program::RunIntoDeadline,
                                                                     &Program::SendAndLeave,
                                                                     &Program::StreamThrough};
  MakeOwn();
  LookUp();
  LookUp();
  const std::size_t total = std::reduce(plan_.weights.begin(), plan_.weights.end());
  for (std::size_t left = 1 + world().Below(plan_.large ? 6 : 16); left > 0; --left) {
    std::size_t action = 0;
    for (std::size_t draw = world().Below(total); draw >= plan_.weights[action]; ++action)
      draw -= plan_.weights[action];
    (this->*kAll.at(action))();
    while (world().OneIn(2)) world().Yield();
  }
  while (!pending_.empty()) Collect();
  while (completions_due_ != 0) io::Thread::Current().Sleep({});
  const Result<void> flushed = Try([this] { node_.Flush(); });
  ledger().Require(flushed.ok() || flushed.error().code() != Code::kDeadline,
                   "Flush ran into its deadline");
  targets_.clear();
  names_.clear();
  CheckIdentities();
}

void Program::CheckIdentities() {
  for (const auto& [call, identity] : sent_) {
    const std::optional<Id> object = ledger().ObjectOf(call);
    if (!object || identity->may_change) continue;
    if (!identity->object) identity->object = object;
    ledger().Require(
        identity->object == object,
        "call " + std::to_string(call) + " reached another object than it was meant to");
  }
}

Program::Target Program::AnyTarget() { return targets_[world().Below(targets_.size())]; }

Program::Id Program::Begin(const Target& target, const char* selector, bool oneway, bool may_fail) {
  Ledger::Sending sending{selector, target.stream, oneway, may_fail || target.identity->may_fail};
  if (target.by_name) sending.caller = "token:" + TokenOf(number_);
  const calls::Route* route = calls::RouteOf(target.ref);
  sending.path = std::format("by node {} to {}", number_,
                             route != nullptr ? route->Name() : "an object of its own");
  const Id call = ledger().Sent(std::move(sending));
  sent_.emplace_back(call, target.identity);
  return call;
}

template <class R>
void Program::End(Id call, const Result<R>& result) {
  ledger().Ended(call, result.ok() ? nullptr : &result.error());
}

void Program::LookUp() {
  const int owner = static_cast<int>(world().Below(plan_.nodes));
  const Result<Ref> found = Try([&] { return node_.Lookup(NameOf(owner)); });
  if (!found.ok())
    return ledger().Require(plan_.faults, "Lookup failed: " + found.error().message());
  Target& known = names_[owner];
  if (known.ref != found.value()) {
    known = {found.value(), ledger().NewStream(),
             std::make_shared<Identity>(Identity{.may_change = plan_.faults}), owner != number_};
  }
  targets_.push_back(known);
}

void Program::MakeOwn() {
  const Ref own = Actor::Make(stage_, number_);
  targets_.push_back(
      {own, ledger().NewStream(), std::make_shared<Identity>(own.If<Actor>()->id())});
}

void Program::Forget() {
  if (targets_.size() > 1) TakeAny(world(), targets_);
}

std::size_t Program::AnySize() {
  if (!plan_.large || world().OneIn(2)) return world().Below(40);
  return world().OneIn(6) ? (std::size_t{1} << 20) + world().Below(300'000)
                          : world().Below(200'000);
}

void Program::Note(const Target& target, std::size_t padding, std::size_t result_bytes,
                   std::size_t mode) {
  const Id call = Begin(target, "note", mode == kOneway);
  const auto mark = static_cast<std::uint8_t>(call);
  const Bytes bytes(padding, mark);
  const auto check = [this, call, mark, result_bytes](const Result<Bytes>& result) {
    End(call, result);
    if (!result.ok()) return;
    const Bytes& got = result.value();
    ledger().Require(got.size() == result_bytes && (got.empty() || got.back() == mark),
                     "a call got another's result");
  };
  if (mode == kBlocking) {
    check(target.ref.TrySend<Bytes, "note:padding:result:">(call, bytes, result_bytes));
  } else if (mode == kAsync) {
    ++completions_due_;
    target.ref.SendAsync<Bytes, "note:padding:result:">(call, bytes, result_bytes)
        .Then([this, check, &thread = io::Thread::Current()](const Result<Bytes>& result) {
          check(result);
          --completions_due_;
          thread.Wake();
        });
  } else if (const Result<void> sent =
                 Try([&] { target.ref.SendOneway<"note:padding:result:">(call, bytes, 0); });
             !sent.ok()) {
    End(call, sent);
  }
}

void Program::Call() { Note(AnyTarget(), AnySize(), AnySize(), world().Below(kModes)); }

// In a large run, enough to move a direct connection into shared memory, and to fill its rings.
void Program::Burst() {
  const Target target = AnyTarget();
  const std::size_t padding = plan_.large ? 1000 + world().Below(20'000) : 0;
  const std::size_t result_bytes = plan_.large ? world().Below(80'000) : 0;
  const bool yields = world().OneIn(2);
  for (std::size_t left = 2 + world().Below(plan_.large ? 40 : 12); left > 0; --left) {
    Note(target, padding, result_bytes, world().OneIn(4) ? kOneway : kAsync);
    if (yields) world().Yield();
  }
}

// The result is a new object, one that is passed, or one that the callee was given by anybody.
Program::Pending Program::StartAsking() {
  const Target target = AnyTarget();
  const Target argument = AnyTarget();
  const std::size_t kind = world().Below(4);
  // A local send that is answered later would block in the runtime, which the world cannot see.
  const auto making = world().OneIn(8) ? Actor::Making::kFails
                                       : Actor::Making(target.by_name ? world().Below(2) : 0);
  const bool fails = kind == 0 && making == Actor::Making::kFails;
  Identity identity = kind == 0 ? Identity{} : *argument.identity;
  identity.may_fail = identity.may_fail || target.identity->may_fail || fails;
  Pending pending;
  if (kind == 0) {
    pending.call = Begin(target, "make", false, fails);
    pending.future =
        target.ref.SendAsync<Ref, "make:how:">(pending.call, std::to_underlying(making));
  } else if (kind == 1) {
    // Whatever comes back may be a name's proxy, or a promise that fails.
    identity = {.may_change = plan_.faults, .may_fail = true};
    pending.call = Begin(target, "swap");
    pending.future = target.ref.SendAsync<Ref, "swap:object:">(pending.call, argument.ref);
  } else {
    pending.call = Begin(target, "echo");
    pending.future = target.ref.SendAsync<Ref, "echo:object:">(pending.call, argument.ref);
  }
  if (kind != 0)
    ledger().Note(std::format("call {} passes that of stream {}", pending.call, argument.stream));
  // A local call's Pipeline throws its error.
  const Result<Ref> promise = Try([&] { return pending.future.Pipeline(); });
  pending.promise = {promise.ok() ? promise.value() : nullptr, ledger().NewStream(),
                     std::make_shared<Identity>(identity)};
  ledger().Note(std::format("call {} gives stream {}", pending.call, pending.promise.stream));
  return pending;
}

std::optional<Program::Target> Program::Finish(Pending pending) {
  const Result<Ref> result = pending.future.TryGet();
  End(pending.call, result);
  if (!result.ok()) return std::nullopt;
  return Target{result.value(), pending.promise.stream, pending.promise.identity};
}

void Program::AskForObject() {
  const Pending& pending = pending_.emplace_back(StartAsking());
  if (pending.promise.ref) targets_.push_back(pending.promise);
}

void Program::Collect() {
  if (pending_.empty()) return;
  if (const std::optional<Target> result = Finish(TakeAny(world(), pending_)))
    targets_.push_back(*result);
}

// Calls on a promise before its answer, while that comes, and after it; among calls on its result.
void Program::PipelineAndCollect() {
  Pending pending = StartAsking();
  const Target promise = pending.promise;
  for (std::size_t left = promise.ref ? world().Below(12) : 0; left > 0; --left) {
    Note(promise, AnySize(), 0, world().Below(kBlocking));
    while (!world().OneIn(3)) world().Yield();
  }
  const std::optional<Target> result = Finish(std::move(pending));
  if (!result) return;
  for (std::size_t left = 1 + world().Below(4); left > 0; --left)
    Note(world().OneIn(2) ? *result : promise, 0, 0, world().Below(kModes));
  targets_.push_back(*result);
}

void Program::PassPromiseToOwner() {
  const Target target = AnyTarget();
  // Another kind of reference may reach its owner by a path that the result cannot come home on.
  if (!target.by_name) return;
  const Id made = Begin(target, "make");
  Future<Ref> child = target.ref.SendAsync<Ref, "make:how:">(made, world().Below(2));
  const Id identified = Begin(target, "identify");
  const Result<Id> id = target.ref.TrySend<Id, "identify:own:">(identified, child.Pipeline());
  End(identified, id);
  const Result<Ref> result = child.TryGet();
  End(made, result);
  if (!result.ok() || !id.ok()) return;
  const Target checked{result.value(), ledger().NewStream(),
                       std::make_shared<Identity>(id.value())};
  Note(checked, 0, 0, kBlocking);
}

void Program::EchoPromise() {
  const Target target = AnyTarget();
  if (!target.by_name) return;
  const Ref own = Actor::Make(stage_, number_);
  const Id first = Begin(target, "echo");
  Future<Ref> inner = target.ref.SendAsync<Ref, "echo:object:">(first, own);
  const Id second = Begin(target, "echo");
  Future<Ref> outer = target.ref.SendAsync<Ref, "echo:object:">(second, inner.Pipeline());
  const Result<Ref> echoed = outer.TryGet();
  const Result<Ref> first_echo = inner.TryGet();
  End(second, echoed);
  End(first, first_echo);
  if (!first_echo.ok() || !echoed.ok()) return;
  ledger().Require(first_echo.value() == own, "an object did not come home as itself");
  // Answers that overlap can bring the promise home while it is still open.
  ledger().Require(echoed.value() == own || !plan_.all_serial || plan_.faults,
                   "a promise did not come home as its result");
}

void Program::Reenter() {
  const Target target = AnyTarget();
  // Re-entrant calls go ahead of the queue, so they are in an order of their own.
  const Target again{target.ref, ledger().NewStream(), target.identity};
  const auto active = std::make_shared<bool>(true);
  const std::function<void()> callback = [this, again, active] {
    // Once the call has failed, nobody waits for its callback, which then must not wait either.
    for (int i = 0; i < 2 && *active; ++i) {
      const Id call = Begin(again, "linger");
      End(call, again.ref.TrySend<void, "linger:">(call));
    }
  };
  const Id call = Begin(target, "call back");
  End(call, target.ref.TrySend<void, "call:back:">(call, callback));
  *active = false;
}

void Program::Cancel() {
  const Target target = AnyTarget();
  const Id call = Begin(target, "note", false, true);
  Future<Bytes> future = target.ref.SendAsync<Bytes, "note:padding:result:">(
      call, Bytes(AnySize(), static_cast<std::uint8_t>(call)), AnySize());
  while (!world().OneIn(6)) world().Yield();
  future.Cancel();
  End(call, future.TryGet());
}

void Program::RunIntoDeadline() {
  const Target target = AnyTarget();
  if (!plan_.deadlines || !target.by_name) return;
  const Id call = Begin(target, "hang", false, true);
  const Result<void> result = target.ref.With({.timeout = 10ms})->TrySend<void, "hang:">(call);
  End(call, result);
  ledger().Require(!result.ok(), "a call that never answers has succeeded");
}

// Arrays go to an object and back in a stream, which may fail or be cancelled on the way.
void Program::StreamThrough() {
  using Chunk = Actor::Chunk;
  const Target target = AnyTarget();
  std::vector<std::size_t> sizes(world().Below(12));
  for (std::size_t& size : sizes) size = 1 + AnySize();
  const bool fails = world().OneIn(4);
  const std::size_t wanted = world().OneIn(4) ? world().Below(12) : SIZE_MAX;
  const Id call = Begin(target, "relay");
  const auto back = target.ref.TrySend<Stream<Chunk>, "relay:chunks:">(
      call, MakeStream<Chunk>([&world = world(), sizes, fails](const StreamWriter<Chunk>& out) {
        for (std::uint8_t n = 0; const std::size_t size : sizes) {
          Chunk chunk = Chunk::For(out.readers(), {size});
          std::ranges::fill(chunk.mutable_span(), n++);
          out.Write(chunk);
          while (world.OneIn(2)) world.Yield();
        }
        if (fails) throw Error::Raised("as asked");
      }));
  End(call, back);
  if (!back.ok()) return;
  std::vector<Chunk> got;
  const Result<void> end = Try([&] {
    for (std::optional<Chunk> next; got.size() < wanted && (next = back.value().Next());)
      got.push_back(*next);
  });
  for (std::size_t n = 0; n < got.size(); ++n) {
    ledger().Require(n < sizes.size() && got[n].size() == sizes[n] && got[n][sizes[n] - 1] == n,
                     "a stream's item was wrong, or out of order");
  }
  if (got.size() == wanted) return;
  ledger().Require(!end.ok() || (!fails && got.size() == sizes.size()),
                   "a stream that was cut short ended well");
  ledger().Require(end.ok() || plan_.faults || (fails && got.size() == sizes.size()),
                   "a stream failed: " + (end.ok() ? "" : end.error().message()));
}

// A short-lived node sends one-way calls, and closes at once.
void Program::SendAndLeave() {
  Result<Node> connected = Try([this] { return Node::Connect(options_); });
  if (!connected.ok()) return ledger().Require(false, connected.error().message());
  Node visitor = std::move(connected).value();
  const int owner = static_cast<int>(world().Below(plan_.nodes));
  const Result<Ref> found = Try([&] { return visitor.Lookup(NameOf(owner)); });
  if (!found.ok())
    return ledger().Require(plan_.faults, "Lookup failed: " + found.error().message());
  const Target target{found.value(), ledger().NewStream(),
                      std::make_shared<Identity>(Identity{.may_change = plan_.faults}), true};
  std::vector<Id> calls;
  for (std::size_t left = 1 + world().Below(6); left > 0; --left) {
    const Id call = Begin(target, "note", true);
    const Bytes padding(AnySize(), static_cast<std::uint8_t>(call));
    const Result<void> sent =
        Try([&] { target.ref.SendOneway<"note:padding:result:">(call, padding, 0); });
    sent.ok() ? calls.push_back(call) : End(call, sent);
  }
  if (world().OneIn(2)) return;
  const Result<void> flushed = Try([&] { visitor.Flush(); });
  if (!flushed.ok())
    return ledger().Require(plan_.faults, "Flush failed: " + flushed.error().message());
  for (const Id call : calls) ledger().Delivered(call);
}

}  // namespace objwire::simulation
