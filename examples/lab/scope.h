// A simulated oscilloscope. It is plain C++ that knows nothing of objwire, and is not thread-safe.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

namespace lab {

struct Reading {
  int channel = 0;
  double volts = 0;
};

// One user's notebook.
class Session {
 public:
  explicit Session(std::string user) : user_(std::move(user)) {}

  void Note(const Reading& reading) { readings_.push_back(reading); }
  std::string Summary() const {
    return user_ + " has " + std::to_string(readings_.size()) + " reading(s)";
  }

 private:
  std::string user_;
  std::vector<Reading> readings_;
};

class Scope {
 public:
  double gain() const { return gain_; }
  void set_gain(double gain) {
    if (!(gain > 0)) throw std::out_of_range("the gain must be above zero");
    gain_ = gain;
  }

  Reading Read(int channel) const {
    const Reading reading{channel, 0.5 * channel * gain_};
    if (reading.volts > 10 && on_overload) on_overload(reading);
    return reading;
  }

  // Takes 10 ms a step. Returns how many it finished.
  int Sweep(int steps, const std::function<void(int)>& progress,
            const std::stop_token& stop) const {
    int swept = 0;
    while (swept < steps && !stop.stop_requested()) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
      ++swept;
      if (progress) progress(swept);
    }
    return swept;
  }

  std::shared_ptr<Session> Open(std::string user) const {
    return std::make_shared<Session>(std::move(user));
  }

  std::function<void(Reading)> on_overload;

 private:
  double gain_ = 1;
};

}  // namespace lab
