// The one rule for whether a value of one type can pass as another. Local sends, remote calls,
// watches, streams, Lookup<Api> and `objwire check` all ask it. docs/upgrades.md states the rule.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "objwire/runtime/internal/names.h"

namespace objwire::internal {

// From best to worst.
enum class Agreement : std::uint8_t {
  kExact,    // Both are written the same way. Ranges are checked as values are read.
  kByName,   // The same, but for the order, presence or numbers of named members.
  kByValue,  // Each value must be boxed, and passes if nothing is lost.
  kRefused,
};

// Either type may be a peer's. Both must outlive it. It never changes, so threads may share it.
class Match {
 public:
  // Adds to `risks`, if that is given, each reason why some values would be refused.
  Match(const Type& from, const Type& to, std::vector<std::string>* risks = nullptr);

  Agreement agreement() const { return agreement_; }
  const std::string& refusal() const { return refusal_; }

  // Gives a boxed `from` the names that `to` has, and drops the fields that it lacks. Throws
  // kBadArguments if the types were refused, or for an enumerator that `to` lacks.
  void Rename(Value& boxed) const;
  bool renames() const { return renames_ || agreement_ == Agreement::kRefused; }

  // For two structs or variants that were paired: the partner of each member of `a`, or null.
  const std::vector<const Field*>& Partners(const Type& a, const Type& b) const {
    return partners_.at({&a, &b});
  }
  // For two enums that were paired. Null if their numbers pass as they are.
  const Renumbering* RenumberingOf(const Type& a, const Type& b) const;

 private:
  class Walk;
  using Pair = std::pair<const Type*, const Type*>;

  void Rename(Value& boxed, const Type& from, const Type& to, int depth) const;
  void RenameFields(Value::Map& map, const Type& a, const Type& b, int depth) const;
  void RenameAlternative(Value& boxed, const Type& a, const Type& b, int depth) const;

  const Type* from_;
  const Type* to_;
  Agreement agreement_ = Agreement::kExact;
  bool renames_ = false;
  std::string refusal_;
  std::map<Pair, std::vector<const Field*>> partners_;
  std::map<Pair, Renumbering> renumberings_;
};

// Why a send of the one signature to a method of the other would be refused, with an entry for each
// argument and for the result. `risks` is as for Match.
std::vector<std::string> RefusalsOfSend(const Signature& sent, const Signature& declared,
                                        std::vector<std::string>* risks = nullptr);

}  // namespace objwire::internal
