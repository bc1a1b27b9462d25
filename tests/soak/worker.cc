// The server and the clients of the soak test. A client makes every kind of call until it is
// killed, prints a line for each hundred steps, and ends at the first wrong reply or unplanned
// error.
#include <malloc.h>
#include <objwire/objwire.h>
#include <unistd.h>

#include <condition_variable>
#include <deque>
#include <iostream>
#include <random>
#include <thread>

namespace {

using namespace std::chrono_literals;
using objwire::Bytes;
using objwire::Ref;
using std::int64_t;

std::atomic<int> live_counters = 0;

struct Counter {
  Counter() { ++live_counters; }
  Counter(const Counter&) = delete;
  Counter& operator=(const Counter&) = delete;
  ~Counter() { --live_counters; }

  int count = 0;
};

struct Server {
  std::deque<Ref> kept;  // Of clients that may be dead by now.
};

void Hang(const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait(lock, stop, [] { return false; });
}

void DefineClasses() {
  objwire::Define<Counter>("Counter").Method("increment",
                                             [](Counter& counter) { return ++counter.count; });
  objwire::Define<Server>("Server")
      .Method("add:to:", [](int64_t a, int64_t b) { return a + b; })
      .Method("echo:", [](objwire::Value value) { return value; })
      .Method("newCounter", [] { return std::make_shared<Counter>(); })
      .Method(
          "twice:", [](const std::function<int(int)>& step) { return step(step(0)); }, {},
          objwire::kThreadSafe)
      .Method("keep:",
              [](Server& server, Ref object) {
                server.kept.push_back(std::move(object));
                if (server.kept.size() > 100) server.kept.pop_front();
              })
      .Method("tick:", [](objwire::Self self, int n) { Emit(self, "ticked", n); })
      .Method("hang", &Hang, {}, objwire::kThreadSafe)
      .Method("raise:", [](int code) { throw objwire::Error::Raised("as asked", code); })
      .Method("forget",
              [](Server& server) {
                server.kept.clear();
                malloc_trim(0);
                return live_counters.load();
              })
      .Event<int>("ticked");
}

void Expect(bool right, const char* what) {
  if (!right) throw std::runtime_error(std::string("wrong reply: ") + what);
}

class Client {
 public:
  Client(objwire::Node& node, unsigned seed)
      : node_(node), server_(node.Lookup("soak")), random_(seed) {}

  void Step() {
    constexpr std::array kSteps = {
        &Client::Add,  &Client::Burst, &Client::Echo,  &Client::Hold,     &Client::Pipeline,
        &Client::Lend, &Client::Fail,  &Client::Watch, &Client::CallBack, &Client::Publish};
    (this->*kSteps.at(Below(kSteps.size())))();
  }

 private:
  int Below(std::size_t limit) { return static_cast<int>(random_() % limit); }

  void Add() {
    for (int64_t n = 0, base = Below(1 << 30); n < 20; ++n)
      Expect(server_.Send<int64_t, "add:to:">(base, n) == base + n, "a sum");
  }
  void Burst() {
    std::vector<objwire::Future<int>> sums(Below(200));
    for (int n = 0; auto& sum : sums) sum = server_.SendAsync<int, "add:to:">(n++, 1);
    for (int n = 0; auto& sum : sums) Expect(sum.Get() == ++n, "a sum in a burst");
  }
  void Echo() {
    Bytes bytes(Below(Below(50) == 0 ? 3 << 20 : 20'000));
    for (std::size_t i = 0; i < bytes.size(); i += 97) bytes[i] = Below(256);
    Expect(server_.Send<Bytes, "echo:">(bytes) == bytes, "an echo");
  }
  void Hold() {
    auto& [counter, count] = counters_.at(Below(counters_.size()));
    if (!counter || Below(2) == 0)
      std::tie(counter, count) = std::pair(server_.Send<Ref, "newCounter">(), 0);
    Expect(counter.Send<int, "increment">() == ++count, "a count");
  }
  void Pipeline() {
    const Ref counter = server_.SendAsync<Ref, "newCounter">().Pipeline();
    counter.SendOneway<"increment">();
    Expect(counter.Send<int, "increment">() == 2, "a pipelined count");
  }
  void Lend() {
    const Ref own = objwire::New<Counter>();
    server_.SendOneway<"keep:">(own);
    Expect(server_.Send<Ref, "echo:">(own) == own, "an object that came home");
  }
  void CallBack() {
    const int step = Below(100);
    Expect(server_.Send<int, "twice:">([step](int n) { return n + step; }) == 2 * step,
           "a callback");
  }
  void Fail() {
    const int code = Below(1000);
    Expect(server_.TrySend<void, "raise:">(code).error().application_code() == code, "an error");
    hanging_.Cancel();
    hanging_ = server_.SendAsync<void, "hang">();
  }
  void Watch() {
    const auto ignore = [](const objwire::Update&) {};
    watch_ =
        Below(2) == 0 ? node_.Watch(server_, "ticked", ignore) : node_.WatchTopic("soak.*", ignore);
    server_.SendOneway<"tick:">(Below(100));
    node_.Emit("soak." + std::to_string(Below(5000)), true);
  }
  void Publish() {
    const std::string name =
        "client." + std::to_string(random_()) + "." + std::to_string(random_());
    const Ref own = objwire::New<Counter>();
    publication_ = node_.Publish(name, own);
    Expect(node_.Lookup(name) == own, "a lookup");
  }

  objwire::Node& node_;
  const Ref server_;
  std::mt19937 random_;
  std::array<std::pair<Ref, int>, 500> counters_;
  objwire::Future<void> hanging_;
  objwire::Handle watch_;
  objwire::Handle publication_;
};

void RunClient(objwire::Node& node, unsigned seed) noexcept {
  try {
    for (Client client(node, seed);; std::cout << "100\n" << std::flush) {
      for (int step = 0; step < 100; ++step) client.Step();
    }
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    _exit(1);
  }
}

}  // namespace

// Usage: worker [SEED], for a client; or with none, the server.
int main(int argc, char** argv) try {
  // The library leaves the heap to its program. By default glibc would keep some megabytes free in
  // each thread's arena, among which a leak could hide.
  mallopt(M_ARENA_MAX, 1);
  DefineClasses();
  auto node = objwire::Node::Connect();
  if (argc == 2) {
    const unsigned seed = std::stoul(argv[1]);
    const std::jthread second(RunClient, std::ref(node), ~seed);
    RunClient(node, seed);
  }
  const auto publication = node.Publish("soak", objwire::New<Server>());
  std::cout << "serving\n" << std::flush;
  objwire::WaitForTermination();
} catch (...) {
  return 1;
}
