// Keeps a method's closure alive while it runs, with no atomic write by its sender.
//
// A thread puts the ImpData into one of its own marks with a plain store, and then checks that the
// method is still there. Whoever drops the last count of a closure withdraws its `entry`, and has
// the kernel order every thread's memory accesses (membarrier). After that, each sender has either
// seen the withdrawal, or its mark is visible. A closure that is marked is freed by the last thread
// to leave it.
#pragma once

#include <array>
#include <atomic>

namespace objwire::internal {

struct ImpData;

// One for each closure that a thread can be within at once. Immortal, and reused by a later thread.
struct alignas(64) ImpMarks {
  std::array<std::atomic<const void*>, 8> marks{};
};

// Until EnableImpMarks, and where the kernel lacks membarrier, all its marks are taken.
extern constinit thread_local ImpMarks* imp_marks [[gnu::tls_model("initial-exec")]];
void EnableImpMarks();

// Null if the thread has none left.
[[gnu::always_inline]] inline std::atomic<const void*>* FreeImpMark() {
  for (std::atomic<const void*>& mark : imp_marks->marks) {
    if (mark.load(std::memory_order_relaxed) == nullptr) [[likely]]
      return &mark;
  }
  return nullptr;
}

// Makes the marks that any thread has set so far visible to this one.
void SeeAllImpMarks();
bool IsMarked(const ImpData& imp);

}  // namespace objwire::internal
