#include "objwire/client/cli/interrupts.h"

#include <semaphore.h>

#include <atomic>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <thread>

namespace objwire::cli {
namespace {

struct Listener {
  Listener() {
    sem_init(&signalled, 0, 0);
    std::thread([this] {
      sigset_t all;
      sigfillset(&all);
      pthread_sigmask(SIG_BLOCK, &all, nullptr);
      for (;;) {
        if (sem_wait(&signalled) != 0) continue;
        const std::lock_guard lock(mutex);
        source.request_stop();
      }
    }).detach();
  }

  sem_t signalled{};
  std::mutex mutex;
  std::stop_source source;
};

Listener* listener = nullptr;
std::atomic<bool> terminated = false;

}  // namespace

std::stop_source NextInterrupt() {
  if (listener == nullptr) listener = new Listener;
  struct sigaction action{};
  action.sa_handler = [](int signal) {
    if (signal == SIGTERM) terminated = true;
    sem_post(&listener->signalled);
  };
  action.sa_flags = SA_RESETHAND;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
  const std::lock_guard lock(listener->mutex);
  return listener->source = {};
}

bool Interrupted() {
  if (listener == nullptr) return false;
  const std::lock_guard lock(listener->mutex);
  return listener->source.stop_requested();
}

bool Terminated() { return terminated; }

bool Sleep(Timeout time, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, time.duration(), [] { return false; });
  return !stop.stop_requested();
}

}  // namespace objwire::cli
