#include "objwire/client/io/process.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/random.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <unordered_set>

#include "objwire/client/io/thread.h"

namespace objwire::io {
namespace {

struct Sockets {
  std::mutex mutex;
  std::unordered_set<int> open;
};

constinit std::uint32_t fork_count = 0;  // Written only in a child, while it has one thread.

Sockets& AllSockets() {
  static auto* const sockets = new Sockets;
  return *sockets;
}

void AfterForkInChild() {
  ++fork_count;
  Thread::ForgetSecrets();
  const int null = open("/dev/null", O_RDWR | O_CLOEXEC);
  for (const int socket : AllSockets().open) {
    if (dup3(null, socket, O_CLOEXEC) < 0) close(socket);
  }
  close(null);
  AllSockets().mutex.unlock();
}

[[maybe_unused]] const int kForkHandlers = pthread_atfork(
    [] { AllSockets().mutex.lock(); }, [] { AllSockets().mutex.unlock(); }, AfterForkInChild);

}  // namespace

Descriptor::Descriptor(int number) : number_(number) {
  if (number_ < 0) return;
  const std::lock_guard lock(AllSockets().mutex);
  AllSockets().open.insert(number_);
}

Descriptor::~Descriptor() {
  if (number_ < 0) return;
  const std::lock_guard lock(AllSockets().mutex);
  AllSockets().open.erase(number_);
  close(number_);
}

std::uint32_t ForkCount() { return fork_count; }

std::uint64_t RandomSecret() {
  // The kernel fills up to 256 bytes whole, whatever signals arrive.
  using Batch = std::array<std::uint64_t, 32>;
  struct Pool {
    Batch batch;
    std::uint32_t left;
    std::uint32_t forks;
  };
  static constinit thread_local Pool pool{};
  if (pool.left == 0 || pool.forks != fork_count) {
    if (getrandom(pool.batch.data(), sizeof(Batch), 0) != sizeof(Batch)) {
      throw Error(Code::kMisuse, "the kernel supplies no random numbers");
    }
    pool.left = pool.batch.size();
    pool.forks = fork_count;
  }
  return pool.batch[--pool.left] | 1;
}

Clock::duration Backoff::Next() {
  const Clock::duration half = ceiling_ / 2;
  ceiling_ = std::min<Clock::duration>(2 * ceiling_, std::chrono::seconds(1));
  return half + Clock::duration(RandomSecret() % half.count());
}

}  // namespace objwire::io
