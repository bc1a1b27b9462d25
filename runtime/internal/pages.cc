#include "objwire/runtime/internal/pages.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <deque>

namespace objwire::internal {
namespace {

using PagesPtr = std::shared_ptr<Pages>;

constexpr std::size_t kMostSpares = 1024;
constexpr std::size_t kMostSpareBytes = std::size_t{256} << 20;
// Once the pool has had nothing that fits, what it holds is less likely to be wanted.
constexpr std::size_t kSpareBytesAfterMiss = std::size_t{32} << 20;
// Larger pages are made as they are touched, as making them at once would stall other threads.
constexpr std::size_t kMostPopulated = std::size_t{64} << 20;
// The program needs most of the usual 1,024 for itself.
constexpr int kMostOpenDescriptors = 128;

constinit std::atomic<std::uint32_t> fork_count{0};
constinit std::atomic<std::uint64_t> last_id{0};
constinit std::atomic<int> open_descriptors{0};

struct Pool {
  static Pool& Get() {
    static Pool* const pool = [] {
      pthread_atfork([] { Get().mutex.lock(), ++fork_count; }, [] { Get().mutex.unlock(); },
                     [] { Get().mutex.unlock(); });
      return new Pool;
    }();
    return *pool;
  }

  // Moves the oldest into `freed`, to be unmapped outside the mutex, for as long as `excess` holds.
  template <class Excess>
  void Shrink(std::vector<PagesPtr>& freed, Excess excess) {
    for (; !spares.empty() && excess(); spares.pop_front()) {
      bytes -= spares.front().second;
      freed.push_back(std::move(spares.front().first));
    }
  }

  std::mutex mutex;
  std::deque<std::pair<PagesPtr, std::size_t>> spares;  // With their capacities, oldest first.
  std::size_t bytes = 0;
};

// Eight classes to each power of two, in whole pages.
std::size_t CapacityFor(std::size_t size) {
  if (size > SIZE_MAX / 2) throw std::bad_alloc();
  const std::size_t step = std::max<std::size_t>(std::bit_floor(size) / 8, getpagesize());
  return (size + step - 1) / step * step;
}

}  // namespace

std::uint32_t Pages::Forks() {
  Pool::Get();
  return fork_count;
}

PagesPtr Pages::Take(std::size_t size, const Readers& readers) {
  const std::size_t capacity = CapacityFor(size);
  const auto fits = [&](const auto& spare) {
    const Readers& its = spare.first->readers_;
    return spare.second == capacity && std::ranges::equal(its.connections(), readers.connections());
  };
  Pool& pool = Pool::Get();
  PagesPtr pages;
  std::vector<PagesPtr> freed;
  {
    const std::lock_guard lock(pool.mutex);
    // The newest is the likeliest to be in a cache.
    if (const auto found = std::find_if(pool.spares.rbegin(), pool.spares.rend(), fits);
        found != pool.spares.rend()) {
      pages = std::move(found->first);
      pool.spares.erase(std::next(found).base());
      pool.bytes -= capacity;
    } else {
      pool.Shrink(freed, [&] { return pool.bytes > kSpareBytesAfterMiss; });
    }
  }
  freed.clear();
  if (pages == nullptr) pages = std::make_shared<Pages>(capacity, readers);
  pages->forks_ = Forks();
  return pages;
}

void Pages::Recycle(PagesPtr pages) {
  if (pages->retired()) return;
  const std::size_t capacity = pages->capacity_;
  pages->idle_since_ = std::chrono::steady_clock::now();
  Pool& pool = Pool::Get();
  std::vector<PagesPtr> freed;
  const std::lock_guard lock(pool.mutex);
  pool.spares.emplace_back(std::move(pages), capacity);
  pool.bytes += capacity;
  pool.Shrink(freed, [&] {
    return pool.spares.size() > kMostSpares || pool.bytes > std::max(kMostSpareBytes, 2 * capacity);
  });
}

void Pages::FreeSpares(Spares which) {
  const auto stale = std::chrono::steady_clock::now() - std::chrono::seconds(1);
  Pool& pool = Pool::Get();
  std::vector<PagesPtr> freed;
  const std::lock_guard lock(pool.mutex);
  pool.Shrink(freed, [&] {
    return which == Spares::kAll || pool.spares.front().first->idle_since_ < stale;
  });
}

Pages::Pages(std::size_t capacity, const Readers& readers) : capacity_(capacity), id_(++last_id) {
  if (!readers.empty() && MapShared()) {
    readers_ = readers;
    return;
  }
  void* const start =
      mmap(nullptr, capacity, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  data_ = static_cast<char*>(start);
  PreferHugePages(data_, capacity);
}

bool Pages::MapShared() {
  // Going past the limit on a file's size would raise SIGXFSZ.
  if (rlimit size{}; open_descriptors >= kMostOpenDescriptors ||
                     getrlimit(RLIMIT_FSIZE, &size) != 0 || size.rlim_cur < capacity_)
    return false;
  descriptor_ = memfd_create("objwire-array", MFD_CLOEXEC | MFD_ALLOW_SEALING);
  if (descriptor_ < 0) return false;
  ++open_descriptors;
  void* const start =
      ftruncate(descriptor_, static_cast<off_t>(capacity_)) != 0
          ? MAP_FAILED
          : mmap(nullptr, capacity_, PROT_READ | PROT_WRITE,
                 MAP_SHARED | (capacity_ <= kMostPopulated ? MAP_POPULATE : 0), descriptor_, 0);
  // From here on only this mapping can write, so no reader can change what another sees.
  constexpr int kSeals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_FUTURE_WRITE | F_SEAL_SEAL;
  if (start != MAP_FAILED && fcntl(descriptor_, F_ADD_SEALS, kSeals) == 0) {
    data_ = static_cast<char*>(start);
    return true;
  }
  if (start != MAP_FAILED) munmap(start, capacity_);
  CloseDescriptor();
  return false;
}

Pages::~Pages() {
  munmap(data_, capacity_);
  CloseDescriptor();
}

void Pages::CloseDescriptor() {
  if (descriptor_ < 0) return;
  close(std::exchange(descriptor_, -1));
  --open_descriptors;
}

bool Pages::Show(const std::function<bool(int)>& pass) {
  const std::lock_guard lock(mutex_);
  if (descriptor_ < 0 || !pass(descriptor_)) return false;
  if (++shown_ == readers_.connections().size()) CloseDescriptor();
  return true;
}

}  // namespace objwire::internal
