// Keeps some calls in flight, and counts the answers.
#pragma once

#include <atomic>
#include <latch>

#include "objwire/bench/trial.h"

namespace objwire::bench {

class Pump {
 public:
  // `send` makes one call. Each result must be `expected`, if that is given.
  Pump(int window, std::function<Future<std::int64_t>()> send,
       std::optional<std::int64_t> expected = {})
      : send_(std::move(send)), expected_(expected), stopped_(window) {
    for (int n = 0; n < window; ++n) Issue();
  }
  Pump(const Pump&) = delete;
  Pump& operator=(const Pump&) = delete;
  ~Pump() {
    Stop();
    stopped_.wait();
  }

  void Stop() { stopping_ = true; }
  std::int64_t answers() const { return answers_; }

 private:
  void Issue() {
    send_().Then([this](const Result<std::int64_t>& result) {
      Check(result.ok() && (!expected_ || result.value() == expected_), "wrong result");
      ++answers_;
      stopping_ ? stopped_.count_down() : Issue();
    });
  }

  const std::function<Future<std::int64_t>()> send_;
  const std::optional<std::int64_t> expected_;
  std::atomic<std::int64_t> answers_ = 0;
  std::atomic<bool> stopping_ = false;
  std::latch stopped_;
};

}  // namespace objwire::bench
