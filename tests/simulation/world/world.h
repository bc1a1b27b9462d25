// A world in which real nodes run on a fake clock and an in-memory network, one step at a time, in
// an order that a seed decides.
//
// The library's code blocks, and keeps state for each thread, so a simulated thread is a real one.
// But only one of them runs at any moment, and it runs until it blocks or yields. It then chooses
// the next step itself. So the same seed always gives the same run. The clock moves only when there
// is no step left to take.
#pragma once

#include <random>
#include <vector>

#include "objwire/client/io/environment.h"
#include "objwire/client/io/scheduler.h"

namespace objwire::simulation {

class MemoryNetwork;

// Something that can happen, such as the arrival of bytes.
class Source {
 public:
  virtual bool ready() const = 0;
  // It must not block.
  virtual void Step() = 0;
  // When it will become ready by itself, if it will.
  virtual io::Deadline alarm() const { return {}; }

 protected:
  ~Source() = default;
};

// It replaces the process's clock and Environment while it lives. The thread that makes it becomes
// a simulated thread, and only those may use it, or any node.
class World final : public io::Environment {
 public:
  explicit World(std::uint64_t seed);
  // Every thread that was started must have returned.
  ~World();

  std::shared_ptr<io::Scheduler> MakeScheduler(std::size_t max_running) override;
  void StartThread(std::function<void()> body) override { Start(std::move(body)); }
  std::uint64_t RandomBits() override { return random_(); }

  std::size_t Below(std::size_t bound) { return random_() % bound; }
  bool OneIn(std::size_t chances) { return Below(chances) == 0; }
  MemoryNetwork& network() { return *network_; }

  // Lets other steps come first, as a thread that loses its core does.
  void Yield();
  // Returns once nothing more can happen unless the clock moves.
  void Settle();
  // Lets that much time pass, and settles.
  void Advance(Clock::duration time);
  // Settles, and moves the clock from one alarm to the next, until `done()`. False if that would
  // take more than `limit`.
  bool Await(io::Condition done, Clock::duration limit);

  // Of every choice so far, and all that was passed to Record.
  std::uint64_t digest() const { return digest_; }
  void Record(std::uint64_t fact) { digest_ = (digest_ ^ fact) * 0x100000001b3; }
  std::uint64_t steps() const { return steps_; }
  // How many schedulers have not been destroyed.
  std::size_t schedulers() const { return *schedulers_; }

  // For the world's own parts. Each source gets a speed of its own, so some fall far behind.
  void Add(Source& source);
  void Remove(Source& source);
  // For a Step: starts `body` on a thread, which runs before anything else does.
  void StartAtOnce(std::function<void()> body) { next_ = &Start(std::move(body)); }

 private:
  class SimulatedThread;
  struct Weighted {
    Source* source;
    std::size_t weight;
  };

  SimulatedThread& Start(std::function<void()> body);
  // Takes steps until it is the turn of the current thread again.
  void Reschedule();
  // Null if it was a Source's step.
  SimulatedThread* ChooseStep();
  io::Deadline NextAlarm() const;
  std::size_t DrawWeight();

  std::mt19937_64 random_;
  Clock::time_point now_{std::chrono::hours(1)};
  std::uint64_t digest_ = 0;
  std::uint64_t steps_ = 0;
  const std::shared_ptr<std::size_t> schedulers_ = std::make_shared<std::size_t>(0);
  std::vector<std::unique_ptr<SimulatedThread>> threads_;
  SimulatedThread* current_ = nullptr;
  SimulatedThread* next_ = nullptr;
  std::vector<Weighted> sources_;
  std::unique_ptr<MemoryNetwork> network_;
  Handle replacement_;
};

}  // namespace objwire::simulation
