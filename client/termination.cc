#include "objwire/client/termination.h"

#include <semaphore.h>

#include <csignal>
#include <initializer_list>

namespace objwire {

void WaitForTermination() {
  // By a handler, since the signal may go to any of the program's threads. A second one kills.
  static sem_t terminated;
  [[maybe_unused]] static const int initialized = sem_init(&terminated, 0, 0);
  struct sigaction action{};
  action.sa_handler = [](int /*signal*/) { sem_post(&terminated); };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM}) {
    sigaction(signal, &action, nullptr);
    sigaddset(&signals, signal);
  }
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
  while (sem_wait(&terminated) != 0) {
  }
}

}  // namespace objwire
