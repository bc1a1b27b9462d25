// The memory of large blocks. Fresh pages cost more than copying into them, so they are pooled.
//
// Pages that are made for readers are a sealed memfd, which those readers map once. A mapping
// cannot be taken back, so such pages are only ever used again for exactly the same readers.
#pragma once

#include <functional>
#include <mutex>

#include "objwire/runtime/clock.h"
#include "objwire/runtime/internal/block.h"

namespace objwire::internal {

// Thread-safe.
class Pages {
 public:
  // They are private, with no readers, if shared memory cannot be had. Throws std::bad_alloc.
  static std::shared_ptr<Pages> Take(std::size_t size, const Readers& readers);
  static void Recycle(std::shared_ptr<Pages> pages);
  // Frees those that have lain in the pool for a second, or all.
  enum class Spares : bool { kIdle, kAll };
  static void FreeSpares(Spares which);
  // Grows at each fork, in the parent and in the child.
  static std::uint32_t Forks();

  Pages(std::size_t capacity, const Readers& readers);
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages();

  char* data() const { return data_; }
  const Readers& readers() const { return readers_; }
  std::uint64_t id() const { return id_; }  // Unique in the process, and not 0.

  // Lets one of its readers have the descriptor, through `pass`, which says whether it could. That
  // may succeed once for each reader; the descriptor is closed after the last.
  bool Show(const std::function<bool(int descriptor)>& pass);
  // Somebody whom no count covers may be reading them, so they are never written again. That is so
  // for shared pages that were in use at a fork.
  void Retire() { retired_ = true; }
  bool retired() const { return retired_ || (!readers_.empty() && forks_ != Forks()); }

 private:
  bool MapShared();
  void CloseDescriptor();

  const std::size_t capacity_;
  const std::uint64_t id_;
  Readers readers_;
  char* data_ = nullptr;
  std::uint32_t forks_ = 0;                           // When they were taken.
  std::chrono::steady_clock::time_point idle_since_;  // The pool's.
  std::atomic<bool> retired_{false};

  std::mutex mutex_;  // Guards the rest.
  int descriptor_ = -1;
  std::size_t shown_ = 0;
};

}  // namespace objwire::internal
