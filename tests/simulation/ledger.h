// What has happened in one simulated run, held to the promises of the manual.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "objwire/runtime/error.h"

namespace objwire::simulation {

// Calls are numbered in the order in which they are sent. A stream is the calls that one thread
// sends to one proxy, or to a promise and then its result; the manual promises their order.
class Ledger {
 public:
  using Id = std::int64_t;

  struct Sending {
    std::string selector;
    Id stream = 0;
    bool oneway = false;
    bool may_fail = false;                // Even if nothing goes wrong around it.
    std::optional<std::string> caller{};  // What its method must see.
    std::string path{};                   // From where to where, for the history.
  };

  // With `faults`, connections and names come and go, so any call may fail.
  explicit Ledger(bool faults) : faults_(faults) {}

  Id NewStream() { return ++last_stream_; }
  Id Sent(Sending sending);
  // `ordered` is false for an object whose calls may overlap.
  void Started(Id call, Id object, bool ordered, const std::string& caller);
  // `error` is null for a result.
  void Ended(Id call, const Error* error);
  // For a one-way call that its sender has been told is delivered.
  void Delivered(Id call) { calls_.at(call).must_run = true; }
  // A connection has been cut. A call that was lost with it may still start, after later ones.
  void Cut() { sent_before_last_cut_ = std::ssize(calls_); }
  // The object that the call ran on, if it has run.
  std::optional<Id> ObjectOf(Id call) const { return calls_.at(call).object; }

  // For a watch of a source that counts upwards. `value` is empty for a bare gap.
  void Updated(Id watch, std::optional<std::int64_t> value, bool gap);
  std::optional<std::int64_t> LastUpdate(Id watch) { return watches_[watch].last; }

  // Adds a line to the history, which is for people.
  void Note(const std::string& event) { history_ += event + '\n'; }
  const std::string& history() const { return history_; }

  void Require(bool holds, const std::string& promise);
  // The calls that have yet to end.
  std::string Unfinished() const;
  // Once nothing more can happen.
  void Close();

  const std::vector<std::string>& violations() const { return violations_; }
  std::size_t calls() const { return calls_.size(); }

 private:
  struct Call {
    Sending sending;
    bool must_run = false;
    bool ended = false;
    std::optional<Error> error{};
    std::optional<Id> object{};
    std::optional<Id> overtaken_by{};
  };
  struct Watch {
    std::optional<std::int64_t> last;
    bool gap = false;  // Since `last`.
  };

  void Require(bool holds, Id call, const std::string& problem);

  const bool faults_;
  Id last_stream_ = 0;
  Id sent_before_last_cut_ = 0;
  std::vector<Call> calls_;
  std::map<std::pair<Id, Id>, Id> last_started_;  // By stream and object.
  std::map<Id, Watch> watches_;
  std::vector<std::string> violations_;
  std::string history_;
};

}  // namespace objwire::simulation
