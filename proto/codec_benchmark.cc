// Times the typed codec at several sizes: ./dev bazel run //proto:codec_benchmark
#include <benchmark/benchmark.h>

#include "objwire/proto/codec.h"
#include "objwire/runtime/runtime.h"

namespace objwire::proto {
namespace {

struct Record {
  std::int64_t id = 1'000'000;
  std::string name = "record-000000001";
  double score = 0.5;
};
OBJWIRE_STRUCT(Record, id, name, score)

template <class Item>
void RoundTrip(benchmark::State& state) {
  const std::vector<Item> items(state.range(0));
  const Type* type = &TypeOf<std::vector<Item>>();
  Payload payload;
  while (state.KeepRunning()) {
    payload.bytes.Clear();
    Encode({&type, 1}, internal::Addresses(items).data(), payload);
    std::vector<Item> decoded;
    Decode(payload.view(), {&type, 1}, internal::Addresses(decoded).data());
    benchmark::DoNotOptimize(decoded);
  }
  state.SetItemsProcessed(state.iterations() * state.range(0));
}

BENCHMARK(RoundTrip<Record>)->RangeMultiplier(100)->Range(100, 1'000'000);
BENCHMARK(RoundTrip<int>)->RangeMultiplier(100)->Range(100, 1'000'000);
BENCHMARK(RoundTrip<double>)->RangeMultiplier(100)->Range(100, 1'000'000);
BENCHMARK(RoundTrip<Value>)->RangeMultiplier(100)->Range(100, 1'000'000);

}  // namespace
}  // namespace objwire::proto

BENCHMARK_MAIN();
