#include "objwire/client/io/process.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <mutex>
#include <unordered_set>

namespace objwire::io {
namespace {

struct Sockets {
  std::mutex mutex;  // Held across a fork, which the thread-safety analysis cannot follow.
  std::unordered_set<int> open;
};

constinit std::uint32_t fork_count = 0;  // Written only in a child, while it has one thread.

Sockets& AllSockets() {
  static auto* const sockets = new Sockets;
  return *sockets;
}

void AfterForkInChild() {
  ++fork_count;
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

}  // namespace objwire::io
