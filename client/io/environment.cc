#include "objwire/client/io/environment.h"

#include <sys/random.h>

#include <array>
#include <thread>

#include "objwire/client/io/process.h"
#include "objwire/client/io/thread_scheduler.h"

namespace objwire::io {
namespace {

class OperatingSystem final : public Environment {
 public:
  std::shared_ptr<Scheduler> MakeScheduler(std::size_t max_running) override {
    return std::make_shared<ThreadScheduler>(max_running, Cpus::OfThisProcess());
  }

  void StartThread(std::function<void()> body) override { std::thread(std::move(body)).detach(); }

  std::uint64_t RandomBits() override {
    // The kernel fills up to 256 bytes whole, whatever signals arrive.
    using Batch = std::array<std::uint64_t, 32>;
    struct Pool {
      Batch batch;
      std::uint32_t left;
      std::uint32_t forks;
    };
    static constinit thread_local Pool pool{};
    if (pool.left == 0 || pool.forks != ForkCount()) {
      if (getrandom(pool.batch.data(), sizeof(Batch), 0) != sizeof(Batch))
        throw Error(Code::kMisuse, "the kernel supplies no random numbers");
      pool.left = pool.batch.size();
      pool.forks = ForkCount();
    }
    return pool.batch[--pool.left];
  }
};

constinit OperatingSystem operating_system;
constinit Environment* current = &operating_system;

}  // namespace

Environment& Environment::Current() { return *current; }

Handle Environment::Replace(Environment& replacement) {
  return Handle([before = std::exchange(current, &replacement)] { current = before; });
}

}  // namespace objwire::io
