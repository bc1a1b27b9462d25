#include "objwire/bench/bulk.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <deque>
#include <iostream>
#include <regex>
#include <sstream>

#include "objwire/bench/meter.h"

namespace objwire::bench {
namespace {

using Frame = Array<std::uint8_t>;
using std::uint64_t;

// Up to this size a payload is Bytes, and a publisher sends a thousand at a time.
constexpr std::size_t kSmall = 1024;
constexpr std::size_t kMostSubscribers = 16;

// As the peers' are, these two are vectorized and never inlined.
#ifdef __clang__
#define OBJWIRE_KERNEL [[gnu::noinline]]
#else
#define OBJWIRE_KERNEL [[gnu::noinline, gnu::optimize("O3")]]
#endif

OBJWIRE_KERNEL void Fill(void* into, std::size_t size, uint64_t n) {
  for (std::size_t i = 0; i < size / 8; ++i) {
    const uint64_t word = n + i;
    std::memcpy(static_cast<char*>(into) + 8 * i, &word, 8);
  }
}

OBJWIRE_KERNEL uint64_t Sum(const void* from, std::size_t size) {
  uint64_t total = 0;
  for (std::size_t i = 0; i < size / 8; ++i) {
    uint64_t word = 0;
    std::memcpy(&word, static_cast<const char*>(from) + 8 * i, 8);
    total += word;
  }
  return total;
}

void CheckSum(uint64_t n, std::size_t size, uint64_t total) {
  const uint64_t words = size / 8;
  Check(total == words * n + words * (words - 1) / 2, "a frame is wrong, lost or repeated");
}

template <class Payload>
void CheckPayload(uint64_t n, std::size_t size, const Payload& payload) {
  Check(payload.size() == size, "wrong size");
  CheckSum(n, size, Sum(payload.data(), size));
}

Frame FrameFor(const Readers& readers, std::size_t size, uint64_t n) {
  Frame frame = Frame::For(readers, {size});
  Fill(frame.mutable_data(), size, n);
  return frame;
}

// How many updates each subscriber has checked. It is in a file that all map, outside objwire.
struct Progress {
  struct alignas(64) Count {
    std::atomic<uint64_t> seen;
  };

  static Progress& Map(const std::string& path) {
    const int file = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    Check(file >= 0 && ftruncate(file, sizeof(Progress)) == 0, "cannot make the progress file");
    void* const start =
        mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    Check(start != MAP_FAILED, "cannot map the progress file");
    return *static_cast<Progress*>(start);
  }
  uint64_t Slowest(std::size_t subscribers) const {
    uint64_t least = UINT64_MAX;
    for (const Count& count : std::span(counts).first(subscribers))
      least = std::min(least, count.seen.load());
    return least;
  }

  std::array<Count, kMostSubscribers> counts;
};

uint64_t BatchOf(std::size_t size) { return size <= kSmall ? 1000 : 1; }

// A delivery counts as a call. Latency is of a whole batch, to the slowest subscriber.
std::string Publish(Self self, std::size_t size, std::size_t subscribers, const std::string& path,
                    const std::vector<pid_t>& others, double seconds) {
  constexpr std::size_t kBatchesInFlight = 8;
  const Ref object = self;
  const Progress& progress = Progress::Map(path);
  const uint64_t batch = BatchOf(size);
  Bytes small(std::min(size, kSmall));
  Meter meter(seconds, others);
  std::deque<Time> began;
  for (uint64_t sent = 0, confirmed = 0;;) {
    if (began.size() < kBatchesInFlight) {
      began.push_back(Now());
      for (const uint64_t end = sent + batch; sent < end; ++sent) {
        if (size <= kSmall) Fill(small.data(), size, sent);
        size <= kSmall ? Emit(object, "small", small)
                       : Emit(object, "frame", FrameFor(ReadersOf(object, "frame"), size, sent));
      }
    } else {
      usleep(20);
    }
    for (; !began.empty() && progress.Slowest(subscribers) >= confirmed + batch;
         confirmed += batch) {
      if (!meter.Done(began.front(), Now(), static_cast<std::int64_t>(batch * subscribers)))
        return meter.report();
      began.pop_front();
    }
  }
}

template <class Item, class Make>
Stream<Item> Endless(Make make) {
  return MakeStream<Item>([make](StreamWriter<Item>& out) mutable {
    for (uint64_t n = 0;; ++n) out.Write(make(out, n));
  });
}

std::string FrameCalls(const Trial& trial, const Ref& bulk, std::size_t size) {
  Meter meter(trial.seconds, trial.stage.processes);
  meter.Loop([&](uint64_t n) {
    CheckSum(n, size, bulk.Send<uint64_t, "frame:">(FrameFor(ReadersOf(bulk), size, n)));
  });
  return meter.report();
}

template <class Item, SelectorLiteral Name>
std::string Echoes(const Trial& trial, const Ref& bulk, std::size_t size) {
  std::vector<Item> sent(size / sizeof(Item));
  Fill(sent.data(), size, 0);
  Meter meter(trial.seconds, trial.stage.processes);
  meter.Loop([&](uint64_t n) {
    if (size >= sizeof n) std::memcpy(sent.data(), &n, sizeof n);
    const auto back = bulk.Send<std::vector<Item>, Name>(sent);
    Check(back.size() == sent.size() &&
              (sent.empty() ||
               std::memcmp(back.data(), sent.data(), sent.size() * sizeof(Item)) == 0),
          "wrong echo");
  });
  return meter.report();
}

// The clock is read once for each batch.
template <class Item, SelectorLiteral Name>
std::string ReadStream(const Trial& trial, const Ref& bulk, std::size_t size) {
  const auto stream = bulk.Send<Stream<Item>, Name>(size);
  Meter meter(trial.seconds, trial.stage.processes);
  const uint64_t batch = BatchOf(size);
  Time began = Now();
  for (uint64_t n = 0; const Item& item : stream) {
    CheckPayload(n++, size, item);
    if (n % batch != 0) continue;
    const Time ended = Now();
    if (!meter.Done(std::exchange(began, ended), ended, static_cast<std::int64_t>(batch))) break;
  }
  return meter.report();
}

std::string OnewayCalls(const Trial& trial, const Ref& bulk, std::size_t size) {
  Meter meter(trial.seconds, trial.stage.processes);
  Bytes bytes(size);
  meter.Loop([&](uint64_t n) {
    Fill(bytes.data(), size, n);
    bulk.SendOneway<"take:">(bytes);
  });
  bulk.Send<void, "take:">(Bytes());
  return meter.report();
}

std::string FanOut(const Trial& trial, const Ref& bulk, std::size_t size, std::size_t subscribers) {
  Check(subscribers >= 1 && subscribers <= kMostSubscribers, "there may be 1 to 16 subscribers");
  const testing::TemporaryFolder folder;
  std::vector<pid_t> others(trial.stage.processes.begin(), trial.stage.processes.end() - 1);
  for (std::size_t index = 0; index < subscribers; ++index) {
    std::ostringstream role;
    role << "subscriber " << index << ' ' << size << ' ' << folder.Path("progress");
    others.push_back(trial.stage.StartHelper(role.str()).id());
  }
  return bulk.With({.timeout = std::chrono::duration<double>(trial.seconds + 30)})
      ->Send<std::string, "publish">(size, subscribers, folder.Path("progress"), others,
                                     trial.seconds);
}

template <class Item>
Handle WatchAndCheck(Node& node, const Ref& bulk, const char* key, std::size_t size,
                     std::atomic<uint64_t>& progress) {
  return node.Watch<Item>(
      bulk, key, [size, &progress, seen = uint64_t{0}](const UpdateOf<Item>& update) mutable {
        Check(!update.gap && update.value, "an update was lost");
        CheckPayload(seen++, size, update.value.value());
        if (seen % BatchOf(size) == 0) progress.store(seen, std::memory_order_release);
      });
}

struct BulkService {};

}  // namespace

Ref NewBulkService() {
  static const Class cls =
      Define<BulkService>("BulkService")
          .Method("frame:", [](const Frame& frame) { return Sum(frame.data(), frame.size()); })
          .Method("echo:", [](Bytes bytes) { return bytes; })
          .Method("echoDoubles:", [](std::vector<double> numbers) { return numbers; })
          .Method("take:", [](const Bytes& bytes) { Sum(bytes.data(), bytes.size()); })
          .Method("smallItems:",
                  [](std::size_t size) {
                    return Endless<Bytes>(
                        [bytes = Bytes(size)](auto& /*out*/, uint64_t n) mutable -> const Bytes& {
                          Fill(bytes.data(), bytes.size(), n);
                          return bytes;
                        });
                  })
          .Method("frames:",
                  [](std::size_t size) {
                    return Endless<Frame>(
                        [size](auto& out, uint64_t n) { return FrameFor(out.readers(), size, n); });
                  })
          .Method("publish", &Publish)
          .Event<Bytes>("small")
          .Event<Frame>("frame");
  return cls.Send<Ref, "new">();
}

void Subscribe(const std::string& role, const NodeOptions& options) {
  std::string word;
  std::string path;
  std::size_t index = 0;
  std::size_t size = 0;
  std::istringstream(role) >> word >> index >> size >> path;
  std::atomic<uint64_t>& progress = Progress::Map(path).counts.at(index).seen;
  Node node = Node::Connect(options);
  const Ref bulk = node.Lookup("bench").Send<Ref, "bulk">();
  const Handle watch = size <= kSmall ? WatchAndCheck<Bytes>(node, bulk, "small", size, progress)
                                      : WatchAndCheck<Frame>(node, bulk, "frame", size, progress);
  std::cout << "subscribed\n" << std::flush;
  WaitForTermination();
}

std::optional<Workload> BulkWorkload(const std::string& name) {
  std::smatch parts;
  if (!std::regex_match(
          name, parts,
          std::regex(R"((frame|echo|doubles|stream|oneway|pub)(\d{1,9})([km]?)(?:x(\d\d?))?)")) ||
      (parts[1] == "pub") != parts[4].matched)
    return std::nullopt;
  const std::size_t size = std::stoul(parts[2]) << (parts[3] == "m"   ? 20
                                                    : parts[3] == "k" ? 10
                                                                      : 0);
  const auto run = [size, kind = parts[1].str(), subscribers = parts[4].str()](const Trial& trial) {
    const Ref bulk = trial.service.Send<Ref, "bulk">();
    if (kind == "frame") return FrameCalls(trial, bulk, size);
    if (kind == "echo") return Echoes<std::uint8_t, "echo:">(trial, bulk, size);
    if (kind == "doubles") return Echoes<double, "echoDoubles:">(trial, bulk, size / 8 * 8);
    if (kind == "oneway") return OnewayCalls(trial, bulk, size);
    if (kind == "pub") return FanOut(trial, bulk, size, std::stoul(subscribers));
    return size <= kSmall ? ReadStream<Bytes, "smallItems:">(trial, bulk, size)
                          : ReadStream<Frame, "frames:">(trial, bulk, size);
  };
  return Workload{.name = name, .run = run, .largest_message = size + kSmall};
}

std::vector<std::string> UsualBulkWorkloads() {
  return {"echo0",    "echo1k",   "echo64k",  "echo512k", "echo4m",
          "echo32m",  "frame64k", "frame4m",  "frame32m", "stream16",
          "stream1m", "pub16x1",  "pub16x10", "pub1mx1",  "pub1mx10"};
}

}  // namespace objwire::bench
