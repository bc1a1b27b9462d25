#include "objwire/tests/simulation/world/world.h"

#include <semaphore.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "objwire/tests/simulation/world/memory_network.h"
#include "objwire/tests/simulation/world/simulated_scheduler.h"

namespace objwire::simulation {

class World::SimulatedThread final : public io::Thread::Parker {
 public:
  enum class State : std::uint8_t {
    kRunnable,
    kAsleep,
    kSettling,  // Until nothing else can happen.
    kUnused,
  };

  explicit SimulatedThread(World& world) : world_(world) { sem_init(&turn_, 0, 0); }
  ~SimulatedThread() {
    if (thread_.joinable()) {
      Resume();
      thread_.join();
    }
    sem_destroy(&turn_);
  }

  // Has it run `body` when its turn comes.
  void Employ(std::function<void()> body) {
    body_ = std::move(body);
    state = State::kRunnable;
    if (!thread_.joinable()) thread_ = std::thread([this] { Work(); });
  }

  void Resume() { sem_post(&turn_); }
  void AwaitTurn() {
    while (sem_wait(&turn_) != 0) {
    }
  }

  void Sleep(io::Deadline until) override {
    if (!woken_) {
      state = State::kAsleep;
      deadline = until;
      world_.Reschedule();
      deadline.reset();
    }
    woken_ = false;
  }
  void Wake() override {
    woken_ = true;
    if (state == State::kAsleep) state = State::kRunnable;
  }

  State state = State::kRunnable;
  io::Deadline deadline;
  std::size_t weight = 1;

 private:
  // It is resumed with no body only to end.
  void Work() {
    AwaitTurn();
    io::Thread::Current().parker = this;
    while (body_) {
      std::exchange(body_, nullptr)();
      state = State::kUnused;
      world_.Reschedule();
    }
    io::Thread::Current().parker = nullptr;
  }

  World& world_;
  sem_t turn_{};
  bool woken_ = false;
  std::function<void()> body_;
  std::thread thread_;
};

World::World(std::uint64_t seed)
    : random_(seed),
      network_(std::make_unique<MemoryNetwork>(*this)),
      replacement_(Environment::Replace(*this)) {
  internal::fake_time = &now_;
  current_ = threads_.emplace_back(std::make_unique<SimulatedThread>(*this)).get();
  current_->weight = DrawWeight();
  io::Thread::Current().parker = current_;
}

World::~World() {
  Settle();
  for (const auto& thread : threads_) {
    if (thread.get() == current_ || thread->state == SimulatedThread::State::kUnused) continue;
    std::fputs("the simulation has ended, but one of its threads is still blocked\n", stderr);
    std::abort();
  }
  threads_.clear();
  io::Thread::Current().parker = nullptr;
  internal::fake_time = nullptr;
}

std::shared_ptr<io::Scheduler> World::MakeScheduler(std::size_t max_running) {
  ++*schedulers_;
  return {new SimulatedScheduler(*this, max_running), [count = schedulers_](io::Scheduler* made) {
            --*count;
            delete made;
          }};
}

std::size_t World::DrawWeight() { return OneIn(4) ? 1 : std::size_t{8} << Below(4); }

void World::Add(Source& source) { sources_.push_back({&source, DrawWeight()}); }

void World::Remove(Source& source) {
  std::erase_if(sources_, [&source](const Weighted& one) { return one.source == &source; });
}

World::SimulatedThread& World::Start(std::function<void()> body) {
  // The current one if it can, as that takes no change of thread.
  const auto unused = [](const auto& one) { return one->state == SimulatedThread::State::kUnused; };
  SimulatedThread* thread = unused(current_) ? current_ : nullptr;
  if (thread == nullptr) {
    const auto found = std::ranges::find_if(threads_, unused);
    thread = found != threads_.end()
                 ? found->get()
                 : threads_.emplace_back(std::make_unique<SimulatedThread>(*this)).get();
  }
  thread->weight = DrawWeight();
  thread->Employ(std::move(body));
  return *thread;
}

void World::Yield() { Reschedule(); }

void World::Settle() {
  current_->state = SimulatedThread::State::kSettling;
  Reschedule();
}

void World::Advance(Clock::duration time) {
  const Clock::time_point until = now_ + time;
  Await([] { return false; }, time);
  now_ = until;
  Settle();
}

bool World::Await(io::Condition done, Clock::duration limit) {
  for (const Clock::time_point give_up = now_ + limit; Settle(), !done();) {
    const io::Deadline alarm = NextAlarm();
    if (!alarm || *alarm > give_up) return false;
    now_ = *alarm;
  }
  return true;
}

io::Deadline World::NextAlarm() const {
  io::Deadline first;
  const auto consider = [&first](const io::Deadline& time) {
    if (time && (!first || *time < *first)) first = time;
  };
  for (const auto& thread : threads_) consider(thread->deadline);
  for (const Weighted& one : sources_) consider(one.source->alarm());
  return first;
}

void World::Reschedule() {
  SimulatedThread* const self = current_;
  SimulatedThread* next = nullptr;
  while (next == nullptr) next = ChooseStep();
  next->state = SimulatedThread::State::kRunnable;
  if (next == self) return;
  current_ = next;
  next->Resume();
  self->AwaitTurn();
}

World::SimulatedThread* World::ChooseStep() {
  using State = SimulatedThread::State;
  struct Step {
    std::size_t up_to;
    SimulatedThread* thread;
    Source* source;
  };
  static std::vector<Step> possible;
  possible.clear();
  std::size_t total = 0;
  for (const auto& thread : threads_) {
    if (thread->state == State::kRunnable ||
        (thread->state == State::kAsleep && thread->deadline && *thread->deadline <= now_)) {
      possible.push_back({total += thread->weight, thread.get(), nullptr});
    }
  }
  for (const auto& [source, weight] : sources_) {
    if (source->ready()) possible.push_back({total += weight, nullptr, source});
  }

  if (!possible.empty()) {
    const std::size_t draw = Below(total);
    const Step step = *std::ranges::upper_bound(possible, draw, {}, &Step::up_to);
    Record(step.up_to);
    ++steps_;
    if (step.thread != nullptr) return step.thread;
    step.source->Step();
    return std::exchange(next_, nullptr);
  }
  if (network_->CloseDroppedSockets()) return nullptr;
  for (const auto& thread : threads_) {
    if (thread->state == State::kSettling) return thread.get();
  }
  const io::Deadline alarm = NextAlarm();
  if (!alarm) {
    std::fputs("every thread of the simulation is blocked for ever\n", stderr);
    std::abort();
  }
  now_ = *alarm;
  return nullptr;
}

}  // namespace objwire::simulation
