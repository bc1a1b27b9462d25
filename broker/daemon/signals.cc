#include "objwire/broker/daemon/signals.h"

#include <semaphore.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <ctime>

namespace objwire::broker {
namespace {

sem_t signalled;
constinit std::atomic<bool> stop_requested{false};

void OnSignal(int signal) {
  if (signal == SIGPIPE) return;
  if (signal != SIGHUP) stop_requested = true;
  sem_post(&signalled);
}

}  // namespace

void CatchSignals() {
  sem_init(&signalled, 0, 0);
  struct sigaction action{};
  action.sa_handler = OnSignal;
  action.sa_flags = SA_RESTART;
  sigset_t caught;
  sigemptyset(&caught);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) {
    sigaction(signal, &action, nullptr);
    sigaddset(&caught, signal);
  }
  pthread_sigmask(SIG_UNBLOCK, &caught, nullptr);
}

Request AwaitRequest(std::chrono::seconds patience) {
  timespec until{};
  clock_gettime(CLOCK_MONOTONIC, &until);
  until.tv_sec += patience.count();
  while (sem_clockwait(&signalled, CLOCK_MONOTONIC, &until) != 0) {
    if (errno != EINTR) return Request::kNone;
  }
  // One reload serves all that have been asked for.
  while (sem_trywait(&signalled) == 0) {
  }
  return stop_requested ? Request::kStop : Request::kReload;
}

}  // namespace objwire::broker
