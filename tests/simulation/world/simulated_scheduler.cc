#include "objwire/tests/simulation/world/simulated_scheduler.h"

#include <algorithm>
#include <array>

#include "objwire/tests/simulation/world/memory_network.h"

namespace objwire::simulation {

SimulatedScheduler::~SimulatedScheduler() {
  if (started_ && !stopped_) world_.Remove(*this);
}

void SimulatedScheduler::Start() {
  started_ = true;
  world_.Add(*this);
}

void SimulatedScheduler::Stop(Clock::duration patience) {
  thread_ended_.WaitUntil(*this, [this] { return running_ + helpers_ == 0; }, io::Now() + patience);
  stopped_ = true;
  world_.Remove(*this);
  DoIo([this] {
    while (!handlers_.empty()) RunHandler();
    timers_.CancelAll();
    FlushAll();
  });
  while (io::Task* task = tasks_.Pop()) PostTask(task);
}

void SimulatedScheduler::PostTask(io::Task* task) {
  if (!stopped_) return tasks_.Push(task);
  while (task != nullptr) task = task->Run();
}

void SimulatedScheduler::Spawn(std::function<void()> function) {
  if (stopped_) return Post(std::move(function));
  ++helpers_;
  world_.StartThread([this, self = shared_from_this(), function]() mutable {
    std::exchange(function, nullptr)();
    --helpers_;
    thread_ended_.Notify();
  });
}

void SimulatedScheduler::PostHandler(std::function<void()> handler) {
  if (!stopped_) handlers_.push_back(std::move(handler));
}

bool SimulatedScheduler::FlushSoon(std::shared_ptr<io::Flushable> output) {
  if (!stopped_) unflushed_.push_back(std::move(output));
  return !stopped_;
}

// It looks again only when it is woken, so a wake-up that the library forgets is a hang here.
void SimulatedScheduler::Block(io::Thread& thread, io::Condition done, io::Deadline deadline) {
  while (!done() && !io::HasPassed(deadline)) thread.Sleep(deadline);
}

std::span<char> SimulatedScheduler::read_buffer() {
  static std::array<char, std::size_t{256} << 10> buffer;
  return buffer;
}

void SimulatedScheduler::StartPolling(io::PolledRing* ring) {
  if (!std::ranges::contains(rings_, ring)) rings_.push_back(ring);
}

bool SimulatedScheduler::ready() const {
  return !handlers_.empty() || can_start_task() || !unflushed_.empty() || !rings_.empty() ||
         alarm_due();
}

void SimulatedScheduler::Step() {
  const auto self = shared_from_this();
  for (;;) {
    const std::size_t kind = world_.Below(5);
    if (kind == 0 && can_start_task()) return StartTask();
    if (kind == 1 && !handlers_.empty()) return DoIo([this] { RunHandler(); });
    if (kind == 2 && !unflushed_.empty()) return DoIo([this] { FlushAll(); });
    if (kind == 3 && !rings_.empty()) return DoIo([this] { PollRing(); });
    if (kind == 4 && alarm_due()) {
      alarm_.reset();
      return DoIo([this] { timers_.RunDue(); });
    }
  }
}

void SimulatedScheduler::StartTask() {
  ++running_;
  world_.StartAtOnce([this, self = shared_from_this(), task = tasks_.Pop()] {
    io::Thread& thread = io::Thread::Current();
    thread.worker_of = this;
    if (io::Task* next = task->Run()) PostTask(next);
    thread.worker_of = nullptr;
    --running_;
    thread_ended_.Notify();
  });
}

void SimulatedScheduler::RunHandler() {
  const std::function<void()> handler = std::move(handlers_.front());
  handlers_.pop_front();
  handler();
}

void SimulatedScheduler::FlushAll() {
  for (const auto& output : std::exchange(unflushed_, {})) output->FlushQueued();
}

void SimulatedScheduler::PollRing() {
  io::PolledRing* const ring = rings_[world_.Below(rings_.size())];
  if (!ring->Poll() && std::ranges::contains(rings_, ring) && ring->RequestWakeUp())
    StopPolling(ring);
}

std::function<void()> SimulatedScheduler::Dial(const io::Address& address, bool /*insecure*/,
                                               Clock::duration /*timeout*/,
                                               std::function<void(Result<io::Descriptor>)> done) {
  const auto once = std::make_shared<decltype(done)>(std::move(done));
  const auto finish = [once](Result<io::Descriptor> result) {
    if (const auto first = std::exchange(*once, nullptr)) first(std::move(result));
  };
  RunOnIoThread([this, address, finish] { finish(world_.network().Connect(address)); });
  return [finish] { finish(Error(Code::kUnreachable, "the node was closed")); };
}

std::shared_ptr<io::Listener> SimulatedScheduler::Listen(const io::Address& address,
                                                         bool /*insecure*/) {
  return world_.network().Listen(*this, address);
}

std::pair<io::Descriptor, io::Descriptor> SimulatedScheduler::SocketPair() {
  return world_.network().SocketPair();
}

std::unique_ptr<io::Transport> SimulatedScheduler::Open(io::Descriptor socket,
                                                        bool /*takes_descriptors*/) {
  return world_.network().Open(*this, std::move(socket));
}

}  // namespace objwire::simulation
