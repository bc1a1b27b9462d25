// objwire-demo: publishes one object to try things on.
#include <objwire/objwire.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <condition_variable>
#include <iostream>
#include <numeric>

#include "objwire/client/cli/program.h"

namespace {

// Not thread-safe, and need not be: an object takes one remote call at a time.
class Counter {
 public:
  std::int64_t Increment() { return ++count_; }
  std::int64_t count() const { return count_; }

 private:
  std::int64_t count_ = 0;
};

struct Demo : Counter {
  double level = 0;
};

std::int64_t Add(std::int64_t a, std::int64_t b) {
  std::int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) throw std::overflow_error("the sum does not fit int64");
  return sum;
}

double Divide(double a, double b) {
  if (b == 0) throw std::domain_error("division by zero");
  return a / b;
}

std::int64_t Sleep(std::int64_t milliseconds, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  const objwire::Timeout time = std::chrono::milliseconds(milliseconds);
  std::condition_variable_any().wait_for(lock, stop, time.duration(), [] { return false; });
  return milliseconds;
}

std::int64_t CountTo(objwire::Self self, std::int64_t limit,
                     const std::function<void(std::int64_t)>& progress) {
  for (std::int64_t n = 1; n <= limit && progress; ++n) progress(n);
  Emit(self, "counted", limit);
  return limit;
}

objwire::Array<double> Ramp(std::uint16_t rows, std::uint16_t columns) {
  if (std::size_t{rows} * columns > 8'000'000)
    throw std::length_error("that is too large for a message");
  auto ramp = objwire::Array<double>::For(objwire::ReadersOfResult(), {rows, columns});
  const std::span<double> elements = ramp.mutable_span();
  std::iota(elements.begin(), elements.end(), 0);
  return ramp;
}

objwire::Stream<std::int64_t> Numbers(std::int64_t limit) {
  return objwire::MakeStream<std::int64_t>([limit](objwire::StreamWriter<std::int64_t>& out) {
    for (std::int64_t n = 0; n < limit; ++n) out.Write(n + 1);
  });
}

std::size_t Measure(const objwire::Stream<objwire::Bytes>& chunks) {
  std::size_t size = 0;
  for (const objwire::Bytes& chunk : chunks) size += chunk.size();
  return size;
}

void DefineClasses() {
  using objwire::kIdempotent;
  objwire::Define<Counter>("Counter")
      .Method("increment", &Counter::Increment)
      .Doc("Adds one to the counter, and returns it.")
      .Method("count", &Counter::count, {}, kIdempotent);
  objwire::Define<Demo, Counter>("Demo")
      .Doc("An object to try objwire on.")
      .Method("add:to:", &Add, {"a", "b"}, kIdempotent)
      .Method("divide:by:", &Divide, {"a", "b"}, kIdempotent)
      .Doc("Raises if b is zero.")
      .Method(
          "echo:", [](objwire::Value value) { return value; }, {"value"}, kIdempotent)
      .Method("sleep:", &Sleep, {"milliseconds"})
      .Doc("Sleeps unless cancelled.")
      .Method("fail:", [](const std::string& message) { throw std::runtime_error(message); },
              {"message"})
      .Method(
          "pid", [] { return getpid(); }, {}, kIdempotent)
      .Doc("The serving process's id.")
      .Method("newCounter", [] { return std::make_shared<Counter>(); })
      .Doc("A fresh counter, by reference.")
      .Method("countTo:progress:", &CountTo, {"limit", "progress"})
      .Doc("Calls back with each number, and emits `counted`.")
      .Method("ramp:by:", &Ramp, {"rows", "columns"}, kIdempotent)
      .Doc("An array that counts up from zero.")
      .Method("numbers:", &Numbers, {"limit"})
      .Doc("A stream that counts up to the limit.")
      .Method("measure:", &Measure, {"chunks"})
      .Doc("How many bytes a stream has.")
      .Method("caller", &objwire::Caller, {}, kIdempotent)
      .Doc("Who is calling.")
      .Property("level", &Demo::level)
      .Event<std::int64_t>("counted");
}

int Main(int argc, char** argv) {
  CLI::App app("Publishes an object to try objwire on.", "objwire-demo");
  objwire::NodeOptions options;
  std::string name = "demo";
  bool replica = false;
  objwire::cli::AddConnectOptions(app, options);
  objwire::cli::AddTimeOption(app, "--silence-timeout", options.silence_timeout,
                              "Give up on a peer that is silent for this long (default: 10s)");
  app.add_option("--name", name, "The name to publish (default: demo)");
  app.add_flag("--replica", replica, "Share the name with other replicas");
  if (const auto status = objwire::cli::ParseArguments(app, argc, argv)) return *status;

  DefineClasses();
  objwire::Node node = objwire::Node::Connect(std::move(options));
  objwire::Handle publication;
  {
    const objwire::CallScope until_the_broker_comes({.timeout = std::chrono::hours::max()});
    publication = node.Publish(name, objwire::New<Demo>(),
                               replica ? objwire::Sharing::kReplica : objwire::Sharing::kExclusive);
  }
  objwire::cli::DeferSignals({SIGINT, SIGTERM});
  std::cout << "published " << name << '\n' << std::flush;
  objwire::WaitForTermination();
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  return objwire::cli::RunProgram("objwire-demo", [=] { return Main(argc, argv); });
}
