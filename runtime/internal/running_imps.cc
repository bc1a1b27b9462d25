#include "objwire/runtime/internal/running_imps.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <list>
#include <mutex>
#include <utility>
#include <vector>

namespace objwire::internal {
namespace {

constexpr char kTaken = 0;
constinit ImpMarks all_taken{
    {&kTaken, &kTaken, &kTaken, &kTaken, &kTaken, &kTaken, &kTaken, &kTaken}};

// As the library is loaded, since this takes milliseconds once a process has threads.
const bool kHasMembarrier =
    syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0;

struct AllMarks {
  std::mutex mutex;
  std::list<ImpMarks> all;
  std::vector<ImpMarks*> spare;
};

AllMarks& TheMarks() {
  static auto* const marks = new AllMarks;
  return *marks;
}

struct MarksLease {
  MarksLease() {
    auto& [mutex, all, spare] = TheMarks();
    const std::lock_guard lock(mutex);
    if (spare.empty()) spare.push_back(&all.emplace_back());
    imp_marks = spare.back();
    spare.pop_back();
  }
  ~MarksLease() {
    const std::lock_guard lock(TheMarks().mutex);
    TheMarks().spare.push_back(std::exchange(imp_marks, &all_taken));
  }
};

}  // namespace

constinit thread_local ImpMarks* imp_marks = &all_taken;

void EnableImpMarks() {
  if (!kHasMembarrier) return;
  static thread_local const MarksLease lease;
}

void SeeAllImpMarks() {
  std::unique_lock lock(TheMarks().mutex);
  const bool any = !TheMarks().all.empty();
  lock.unlock();
  if (any) syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0);
}

bool IsMarked(const ImpData& imp) {
  const std::lock_guard lock(TheMarks().mutex);
  return std::ranges::any_of(TheMarks().all, [&imp](const ImpMarks& of_thread) {
    return std::ranges::any_of(of_thread.marks, [&imp](const auto& mark) {
      return mark.load(std::memory_order_acquire) == &imp;
    });
  });
}

}  // namespace objwire::internal
