#include "objwire/tests/simulation/ledger.h"

#include <algorithm>
#include <format>
#include <utility>

namespace objwire::simulation {

Ledger::Id Ledger::Sent(Sending sending) {
  const bool must_run = sending.oneway && !sending.may_fail && !faults_;
  Note(std::format("call {} ({}, stream {}{}) is sent {}", calls_.size(), sending.selector,
                   sending.stream, sending.oneway ? ", one-way" : "", sending.path));
  calls_.push_back({std::move(sending), must_run});
  return std::ssize(calls_) - 1;
}

void Ledger::Started(Id call, Id object, bool ordered, const std::string& caller) {
  Call& record = calls_.at(call);
  Note(std::format("call {} starts on object {}, for '{}'", call, object, caller));
  Require(!record.object, call, "ran twice");
  record.object = object;
  if (record.sending.caller && *record.sending.caller != caller)
    Require(false, call, std::format("came from {}, not {}", *record.sending.caller, caller));
  if (!ordered) return;
  const auto [last, is_first] = last_started_.try_emplace({record.sending.stream, object}, call);
  if (last->second > call) record.overtaken_by = last->second;
  last->second = std::max(last->second, call);
}

void Ledger::Ended(Id call, const Error* error) {
  Call& record = calls_.at(call);
  Note(std::format("call {} ends{}", call, error != nullptr ? ": " + error->message() : ""));
  Require(!std::exchange(record.ended, true), call, "ended twice");
  if (error == nullptr)
    return Require(record.object.has_value(), call, "succeeded without running");
  record.error = *error;
  if (!faults_ && !record.sending.may_fail) Require(false, call, "failed: " + error->message());
  if (error->code() == Code::kProtocolError) Require(false, call, "failed: " + error->message());
}

void Ledger::Updated(Id watch, std::optional<std::int64_t> value, bool gap) {
  Watch& record = watches_[watch];
  Require(!gap || faults_, "a watch had a gap, though nothing went wrong");
  record.gap = record.gap || gap;
  if (!value) return;
  if (record.last && (record.gap ? *value <= *record.last : *value != *record.last + 1)) {
    Require(false, std::format("a watch went from {} to {}, {} a gap", *record.last, *value,
                               record.gap ? "across" : "without"));
  }
  record = {value};
}

void Ledger::Require(bool holds, const std::string& promise) {
  if (!holds) violations_.push_back(promise);
}

void Ledger::Require(bool holds, Id call, const std::string& problem) {
  if (holds) return;
  violations_.push_back(
      std::format("call {} ({}) {}", call, calls_.at(call).sending.selector, problem));
}

std::string Ledger::Unfinished() const {
  std::string list;
  for (std::size_t call = 0; call < calls_.size(); ++call) {
    const Call& record = calls_[call];
    if (!record.ended && !record.sending.oneway)
      list += std::format(" {} ({}, {})", call, record.sending.selector,
                          record.object ? "started" : "not started");
  }
  return list;
}

void Ledger::Close() {
  for (Id call = 0; call < std::ssize(calls_); ++call) {
    const Call& record = calls_[call];
    Require(record.ended || record.sending.oneway, call, "never ended");
    Require(record.object || !record.must_run, call, "was lost");
    const bool may_be_lost =
        call < sent_before_last_cut_ && (record.error || record.sending.oneway);
    if (record.overtaken_by && !may_be_lost)
      Require(false, call, std::format("was overtaken by call {}", *record.overtaken_by));
    if (record.error && !record.error->may_have_run() && record.object)
      Require(false, call, "ran, but its error says that it did not: " + record.error->message());
  }
}

}  // namespace objwire::simulation
