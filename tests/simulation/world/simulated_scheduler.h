// The Scheduler of a node in a World. Each handler, timer, flush, poll and start of a task is one
// step, so the world can put anything else between two of them.
#pragma once

#include <deque>

#include "objwire/client/io/network.h"
#include "objwire/client/io/signal.h"
#include "objwire/tests/simulation/world/world.h"

namespace objwire::simulation {

class SimulatedScheduler final : public io::Scheduler, private io::Network, private Source {
 public:
  SimulatedScheduler(World& world, std::size_t max_running)
      : world_(world), max_running_(max_running) {}
  ~SimulatedScheduler() override;

  // Runs `function` as this scheduler's I/O thread.
  template <class F>
  void DoIo(F function) {
    io::Thread& thread = io::Thread::Current();
    io::Scheduler* const before = std::exchange(thread.doing_io_for, this);
    function();
    thread.doing_io_for = before;
  }

  void Start() override;
  void Stop(Clock::duration patience) override;
  void PostTask(io::Task* task) override;
  void Spawn(std::function<void()> function) override;
  bool FlushSoon(std::shared_ptr<io::Flushable> output) override;
  bool InBatch(const io::Thread& thread) const override {
    return thread.doing_io_for == this || thread.worker_of == this;
  }
  void EnsureIoThread() override {}
  io::Network& network() override { return *this; }
  io::Timers& timers() override { return timers_; }
  std::span<char> read_buffer() override;
  void StartPolling(io::PolledRing* ring) override;
  void StopPolling(io::PolledRing* ring) override { std::erase(rings_, ring); }
  void DropOnWorker(Ref last) override {
    PostForProgram([dropped = std::move(last)] {});
  }

 private:
  void PostHandler(std::function<void()> handler) override;
  void Block(io::Thread& thread, io::Condition done, io::Deadline deadline) override;

  std::function<void()> Dial(const io::Address& address, bool insecure, Clock::duration timeout,
                             std::function<void(Result<io::Descriptor>)> done) override;
  std::shared_ptr<io::Listener> Listen(const io::Address& address, bool insecure) override;
  std::pair<io::Descriptor, io::Descriptor> SocketPair() override;
  std::unique_ptr<io::Transport> Open(io::Descriptor socket, bool takes_descriptors) override;

  bool ready() const override;
  void Step() override;
  io::Deadline alarm() const override { return alarm_; }

  bool can_start_task() const { return !tasks_.empty() && running_ < max_running_; }
  bool alarm_due() const { return alarm_ && *alarm_ <= io::Now(); }
  void StartTask();
  void RunHandler();
  void FlushAll();
  void PollRing();

  World& world_;
  const std::size_t max_running_;
  bool started_ = false;
  bool stopped_ = false;
  std::size_t running_ = 0;
  std::size_t helpers_ = 0;
  io::Signal thread_ended_;
  io::TaskQueue tasks_;
  std::deque<std::function<void()>> handlers_;
  std::vector<std::shared_ptr<io::Flushable>> unflushed_;
  std::vector<io::PolledRing*> rings_;
  io::Deadline alarm_;
  io::Timers timers_{[this](Clock::time_point time) { alarm_ = time; }};
};

}  // namespace objwire::simulation
