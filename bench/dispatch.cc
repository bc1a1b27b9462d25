#include "objwire/bench/dispatch.h"

#include <malloc.h>

#include <algorithm>
#include <cstdio>

#include "objwire/bench/dispatch_classes.h"
#include "objwire/bench/meter.h"

namespace objwire::bench {
namespace {

using std::int64_t;
using Add = Message<int64_t(int64_t, int64_t)>;

constexpr int kSamples = 9;
constexpr int kSubclasses = 1000;

volatile int64_t sink;

void PrintMedian(const char* name, std::array<double, kSamples> samples) {
  std::ranges::sort(samples);
  std::printf(R"({"peer":"objwire","workload":"%s","ns_per_op":%.3f})"
              "\n",
              name, samples[kSamples / 2]);
}

// Keeps each loop a function of its own.
template <class Loop>
[[gnu::noinline, gnu::aligned(64)]] int64_t Run(const Loop& loop, int64_t count) {
  return loop(count);
}

template <class Loop>
double Nanoseconds(const Loop& loop, int64_t count) {
  const Time start = Now();
  sink = Run(loop, count);
  return std::chrono::duration<double, std::nano>(Now() - start).count();
}

template <class Loop>
void Measure(const char* name, const Loop& loop) {
  int64_t count = 2;
  while (Nanoseconds(loop, count) < 1e7) count *= 2;
  std::array<double, kSamples> samples{};
  for (double& sample : samples) sample = Nanoseconds(loop, count) / static_cast<double>(count);
  PrintMedian(name, samples);
}

void MeasureSendsTo(const char* name, const Ref& target, int64_t extra = 0) {
  if (target.Send<int64_t, "add:to:">(2, 3) != 5 + extra) throw std::logic_error("wrong sum");
  Measure(name, [&target](int64_t count) {
    // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): a local, as in the peers' loops.
    const Ref receiver = target;
    int64_t sum = 0;
    for (int64_t i = 0; i < count; ++i) sum = receiver.Send<int64_t, "add:to:">(sum, i);
    return sum;
  });
}

// The generator and shuffle are those of the peers' programs, so that all follow one order.
std::vector<std::uint16_t> ShuffledPairs(int64_t length) {
  static std::uint64_t state = 1;
  std::vector<std::uint16_t> order(length);
  for (int64_t i = 0; i < length; ++i) order[i] = i % (int64_t{kShapes} * kOperations);
  for (int64_t i = length - 1; i > 0; --i) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    std::swap(order[i], order[(state >> 33) % (i + 1)]);
  }
  return order;
}

void MeasureMegamorphic(const char* name, const Receivers& receivers, int64_t length) {
  std::vector<Add> messages;
  messages.reserve(kOperations);
  for (int op = 0; op < kOperations; ++op)
    messages.emplace_back("op" + std::to_string(op) + ":to:");
  const std::vector<std::uint16_t> order = ShuffledPairs(length);
  Measure(name, [&](int64_t count) {
    const Ref* shapes = receivers.shapes.data();
    const Add* adds = messages.data();
    const std::uint16_t* pairs = order.data();
    const int64_t mask = length - 1;
    int64_t sum = 0;
    for (int64_t i = 0; i < count; ++i)
      sum = shapes[pairs[i & mask] / kOperations].Send(adds[pairs[i & mask] % kOperations], sum, i);
    return sum;
  });
}

// `operation()` returns a number.
template <class Operation>
void MeasureEach(const char* name, const Operation& operation) {
  Measure(name, [&operation](int64_t count) {
    int64_t sum = 0;
    for (int64_t i = 0; i < count; ++i) sum += operation();
    return sum;
  });
}

constexpr auto kPlainAdd = [](int64_t a, int64_t b) { return a + b; };

void MeasureMutation() {
  const Class base = Define("Base").Method("add:to:", kPlainAdd);
  std::vector<Ref> heirs;
  heirs.reserve(kSubclasses);
  for (int i = 0; i < kSubclasses; ++i)
    heirs.push_back(Define("Heir" + std::to_string(i), base).Register().Send<Ref, "new">());
  const auto send_to_heirs = [&heirs] {
    int64_t sum = 0;
    for (const Ref& heir : heirs) sum += heir.Send<int64_t, "add:to:">(0, 0);
    return sum;
  };
  send_to_heirs();
  Imp other = base.ReplaceMethod("add:to:", [](int64_t a, int64_t b) { return a + b + 1; });
  if (send_to_heirs() != kSubclasses) throw std::logic_error("a subclass kept the old method");
  MeasureEach("swizzle_1000",
              [&] { return (other = base.ReplaceMethod("add:to:", other)) ? 1 : 0; });

  std::array<double, kSamples> samples{};
  send_to_heirs();
  for (int i = 0; i < kSamples; ++i) {
    const Selector added = "added" + std::to_string(i) + ":to:";
    samples[i] = Nanoseconds(
        [&](int64_t /*count*/) {
          return (base.AddMethod(added, kPlainAdd) ? 1 : 0) + send_to_heirs();
        },
        1);
  }
  PrintMedian("add_method_1000", samples);
}

void MeasureTables(const char* name, int stride) {
  constexpr int kRegistered = 5000;
  std::vector<Add> messages;
  messages.reserve(kRegistered);
  for (int i = 0; i < kRegistered; ++i)
    messages.emplace_back("registered" + std::to_string(i) + ":to:");
  const auto message = [&](int cls, int method) {
    return messages[(cls * kOperations + method * stride) % kRegistered];
  };
  std::vector<Class> classes;
  for (int c = 0; c < kSubclasses; ++c) {
    classes.push_back(Define(name + std::to_string(c)));
    for (int m = 0; m < kOperations; ++m) classes[c].AddMethod(message(c, m).selector(), kPlainAdd);
  }
  const std::size_t before = mallinfo2().uordblks;
  for (int c = 0; c < kSubclasses; ++c) {
    const Ref object = classes[c].Send<Ref, "alloc">().Send<Ref, "init">();
    for (int m = 0; m < kOperations; ++m) sink = object.Send(message(c, m), 1, 2);
  }
  std::printf(R"({"peer":"objwire","workload":"%s","bytes_per_class":%zu})"
              "\n",
              name, (mallinfo2().uordblks - before) / kSubclasses);
}

}  // namespace

void MeasureDispatch() {
  const Receivers receivers = MakeReceivers();
  MeasureSendsTo("mono", receivers.inlined);
  MeasureSendsTo("mono_member_pointer", receivers.member_pointer);
  MeasureSendsTo("mono_closure", receivers.closure);
  Measure("round_robin_8", [&receivers](int64_t count) {
    const Ref* ring = receivers.ring.data();
    int64_t sum = 0;
    for (int64_t i = 0; i < count; ++i) sum = ring[i & 7].Send<int64_t, "add:to:">(sum, i);
    return sum;
  });
  MeasureMegamorphic("mega_64x16_short", receivers, int64_t{kShapes} * kOperations);
  MeasureMegamorphic("mega_64x16_long", receivers, 65536);
  MeasureSendsTo("send_plus_super", receivers.derived, 1);

  const Ref& object = receivers.inlined;
  MeasureEach("responds_hit",
              [&, selector = Selector("init")] { return object.RespondsTo(selector) ? 1 : 0; });
  MeasureEach("responds_miss", [&, selector = Selector("absent:to:")] {
    return object.RespondsTo(selector) ? 1 : 0;
  });
  MeasureEach("alloc_init_release", [cls = object.GetClass()] {
    return cls.Send<Ref, "alloc">().Send<Ref, "init">() ? 1 : 0;
  });
  MeasureEach("retain_release", [&] { return Ref(object) ? 1 : 0; });
  MeasureMutation();
  MeasureSendsTo("forward_target", receivers.target_forwarder);
  MeasureSendsTo("forward_invocation", receivers.invocation_forwarder);
  MeasureTables("tables_adjacent", 1);
  MeasureTables("tables_scattered", 5000 / kOperations);
}

}  // namespace objwire::bench
