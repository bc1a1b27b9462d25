#include "objwire/client/node/process_exit.h"

#include <cstdlib>

#include "objwire/client/io/log.h"
#include "objwire/client/node/core.h"

namespace objwire::nodes {
namespace {

struct Nodes {
  io::Mutex mutex;
  std::vector<std::weak_ptr<Core>> all OBJWIRE_GUARDED_BY(mutex);
};

void FinishAll() {
  // A signal's handler may have called exit() on the very thread that would have to do the I/O.
  if (io::Thread::Current().doing_io_for != nullptr) return;
  Nodes& nodes = io::OfThisProcess<Nodes>();
  io::Lock lock(nodes.mutex);
  const std::vector<std::weak_ptr<Core>> all = nodes.all;
  lock.Unlock();
  for (const std::weak_ptr<Core>& weak : all) {
    const std::shared_ptr<Core> core = weak.lock();
    if (core != nullptr && !core->context().abandoned()) core->FinishOnewayCalls();
  }
  io::LogFlush();
}

}  // namespace

void FinishOnewayCallsAtExit(const std::shared_ptr<Core>& core) {
  [[maybe_unused]] static const int registered =
      std::atexit(FinishAll) + std::at_quick_exit(FinishAll);
  Nodes& nodes = io::OfThisProcess<Nodes>();
  const io::Lock lock(nodes.mutex);
  std::erase_if(nodes.all, [](const std::weak_ptr<Core>& weak) { return weak.expired(); });
  nodes.all.push_back(core);
}

}  // namespace objwire::nodes
