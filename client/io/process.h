// What concerns the whole process: descriptors, forks, and state for each process or thread.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "objwire/client/io/locks.h"

namespace objwire::io {

// Owns a socket, which must have been opened close-on-exec. A forked child finds /dev/null in its
// place, so that it keeps no port, connection or name alive.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number);
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_ = -1;
};

// What happens if the kernel refuses to pass a descriptor on, as when a user has too many under
// way.
enum class IfRefused : bool {
  kFail,  // The connection ends, or else the peer would take the next descriptor for this one.
  kSkip,  // For the only descriptor that a connection ever carries.
};

// Differs in a forked child from what it was in the parent.
std::uint32_t ForkCount();

// A T that is never destroyed. A forked child gets a new one, as the parent's may be locked.
template <class T>
T& OfThisProcess() {
  struct Instance {
    T value{};
    std::uint32_t forks = ForkCount();
    Instance* parents = nullptr;
  };
  static constinit std::atomic<Instance*> current{nullptr};
  Instance* known = current.load();
  if (known != nullptr && known->forks == ForkCount()) return known->value;
  auto made = std::make_unique<Instance>();
  made->parents = known;
  return current.compare_exchange_strong(known, made.get()) ? made.release()->value : known->value;
}

// Gives each thread a T, in the thread-local pointer T::current_. A T is reused after its thread
// ends and never freed, so another thread may keep its address. T::Reset runs on the ending thread.
template <class T>
class PerThread {
 public:
  // For a thread that has none.
  static T& Adopt() {
    static thread_local const Lease lease;
    Pool& pool = OfThisProcess<Pool>();
    const Lock lock(pool.mutex);
    if (pool.spare.empty()) pool.spare.push_back(new T);
    T::current_ = pool.spare.back();
    pool.spare.pop_back();
    return *T::current_;
  }

 private:
  struct Pool {
    Mutex mutex;
    std::vector<T*> spare OBJWIRE_GUARDED_BY(mutex);
  };
  struct Lease {
    ~Lease() {
      T::current_->Reset();
      Pool& pool = OfThisProcess<Pool>();
      const Lock lock(pool.mutex);
      pool.spare.push_back(std::exchange(T::current_, nullptr));
    }
  };
};

}  // namespace objwire::io
