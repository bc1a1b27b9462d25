// A small call takes nothing from the heap once it is warm, at either end or in the broker.
#include <atomic>

#include "objwire/tests/support/network.h"

namespace {

std::atomic<std::size_t> allocations = 0;

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,readability-*): these are glibc's names.
extern "C" void* __libc_malloc(std::size_t size);
extern "C" void* __libc_realloc(void* memory, std::size_t size);
extern "C" void* malloc(std::size_t size) noexcept { return ++allocations, __libc_malloc(size); }
extern "C" void* realloc(void* memory, std::size_t size) noexcept {
  return ++allocations, __libc_realloc(memory, size);
}
// NOLINTEND(bugprone-reserved-identifier,readability-*)

namespace objwire::testing {
namespace {

using Allocation = Network;
INSTANTIATE_TEST_SUITE_P(On, Allocation,
                         ::testing::Values(Route::kDirect, Route::kSharedMemory, Route::kRelayed),
                         ::testing::PrintToStringParamName());

TEST_P(Allocation, WarmCallsMakeNone) {
  const Pair pair = Serve(FreshClass().Method("add:to:", [](int a, int b) { return a + b; }));
  ASSERT_GT(allocations, 0U);
  // Timers, and threads that start, take some now and then; one stretch with none is the proof.
  EXPECT_TRUE(Eventually([&] {
    const std::size_t before = allocations;
    int sum = 0;
    for (int n = 0; n < 20; ++n) {
      sum = pair.proxy.Send<int, "add:to:">(sum, 1);
      sum = pair.proxy.SendAsync<int, "add:to:">(sum, 1).Get();
    }
    return sum == 40 && allocations == before;
  }));
}

}  // namespace
}  // namespace objwire::testing
