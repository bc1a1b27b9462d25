// One client of the fault test. It serves, calls the others, competes for a name, and writes each
// step to standard output as it happens; checker.py says what the lines mean.
#include <objwire/objwire.h>
#include <unistd.h>

#include <csignal>
#include <deque>
#include <random>
#include <thread>

namespace {

using namespace std::chrono_literals;
using objwire::Ref;
using std::string;
using std::to_string;

std::atomic<int> live_tokens = 0;
std::atomic<int> unended = 0;

// One write, so that it survives a kill whole or not at all.
void Record(const string& event) {
  const string line =
      to_string(objwire::Clock::now().time_since_epoch().count()) + " " + event + "\n";
  if (write(STDOUT_FILENO, line.data(), line.size()) < 0) std::abort();
}

struct Token {
  Token() { ++live_tokens; }
  Token(const Token&) = delete;
  Token& operator=(const Token&) = delete;
  ~Token() { --live_tokens; }
};

struct Service {};

void DefineClasses() {
  const auto run = [](const string& call, const Ref& /*lent*/) {
    Record("ran " + call);
    return std::make_shared<Token>();
  };
  objwire::Define<Token>("Token").Method("once:lent:", run);
  objwire::Define<Service>("Service")
      .Method("once:lent:", run)
      .Method("again:lent:", run, {}, objwire::kIdempotent)
      .Method("pid", [] { return getpid(); }, {}, objwire::kIdempotent);
}

void Ended(const string& call, const objwire::Result<Ref>& result) {
  Record("end " + call +
         (result.ok()                     ? " ok"
          : result.error().may_have_run() ? " maybe"
                                          : " not-run"));
  --unended;
}

// `plant` is a fault of the kind that the checker is there to catch: it repeats calls blindly.
void Call(objwire::Node& node, int workers, unsigned seed, bool plant,
          const std::stop_token& stop) {
  std::mt19937 random(seed);
  std::vector<Ref> targets(workers + 1);
  std::deque<Ref> held;
  for (int serial = 0; !stop.stop_requested(); std::this_thread::sleep_for(20ms)) {
    const int index = static_cast<int>(random() % targets.size());
    const string name = index == workers ? "pool" : "worker" + to_string(index);
    const objwire::CallScope scope({.timeout = targets[index] ? 4s : 300ms});
    if (!targets[index]) {
      if (const auto found = objwire::Try([&] { return node.Lookup(name); }); found.ok())
        targets[index] = found.value();
      continue;
    }
    const auto begin = [&](const string& kind, const string& order) {
      string call = to_string(getpid()) + "." + to_string(++serial);
      ++unended;
      Record(("start " + call).append(" " + kind).append(" " + order));
      return call;
    };
    const Ref& target = targets[index];
    for (int burst = 0; burst < 4; ++burst) {
      const bool idempotent = random() % 3 == 0;
      const string call =
          begin(idempotent ? "again" : "once", idempotent || index == workers ? "-" : name);
      const Ref lent = objwire::New<Token>();
      auto answer = idempotent ? target.SendAsync<Ref, "again:lent:">(call, lent)
                               : target.SendAsync<Ref, "once:lent:">(call, lent);
      if (plant && random() % 50 == 0) target.SendOneway<"once:lent:">(call, lent);
      if (burst == 3) {
        const Ref promised = held.emplace_back(answer.Pipeline());
        const string next = begin("once", "-");
        promised.SendAsync<Ref, "once:lent:">(next, held.front()).Then([next](const auto& result) {
          Ended(next, result);
        });
      }
      answer.Then([call](const auto& result) { Ended(call, result); });
    }
    if (held.size() > 20) held.pop_front();
  }
}

void Compete(objwire::Node& node, const std::stop_token& stop) {
  const objwire::Handle notice =
      node.WhenNameLost([](const string& name) { Record("lost " + name); });
  for (; !stop.stop_requested(); std::this_thread::sleep_for(150ms)) {
    const objwire::CallScope brief({.timeout = 1s});
    const auto won = objwire::Try([&] { return node.Publish("prize", objwire::New<Service>()); });
    if (!won.ok()) continue;
    Record("won prize");
    std::this_thread::sleep_for(300ms);
    Record("leaving prize");
  }
}

objwire::Handle Insist(objwire::Node& node, const string& name, objwire::Sharing sharing) {
  for (;; std::this_thread::sleep_for(100ms)) {
    auto publication =
        objwire::Try([&] { return node.Publish(name, objwire::New<Service>(), sharing); });
    if (publication.ok()) return std::move(publication).value();
  }
}

}  // namespace

// Usage: worker INDEX WORKERS SEED PLANT. SIGUSR1 ends its calls; after that, each asks what it
// holds.
int main(int argc, char** argv) try {
  if (argc != 5) return 2;
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGUSR1);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  DefineClasses();
  auto node =
      objwire::Node::Connect({.insecure = true, .connect_timeout = 1s, .silence_timeout = 2s});
  const auto own = Insist(node, string("worker") + argv[1], objwire::Sharing::kExclusive);
  const auto shared = Insist(node, "pool", objwire::Sharing::kReplica);
  Record("serving");
  int signal = 0;
  {
    const std::jthread caller([&](const std::stop_token& stop) {
      Call(node, std::stoi(argv[2]), std::stoul(argv[3]), string(argv[4]) == "1", stop);
    });
    const std::jthread rival([&](const std::stop_token& stop) { Compete(node, stop); });
    sigwait(&signals, &signal);
  }
  do {
    Record("holding " + to_string(unended) + " " + to_string(live_tokens));
  } while (sigwait(&signals, &signal) == 0);
} catch (...) {
  return 1;
}
