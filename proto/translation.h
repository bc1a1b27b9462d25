// Reads and writes this process's values in the types that a peer has described.
//
// Where two types differ only in the order, presence or numbers of named members, the typed codec
// is given a made-up Type: the peer's members, at this process's offsets. A member that only one
// side has is void there, and the codec passes over it. So that costs no more than an exact match.
// Any other difference goes through a Value.
#pragma once

#include <memory>

#include "objwire/proto/codec.h"
#include "objwire/runtime/internal/matching.h"

namespace objwire::proto {

// For one value. Both types must outlive it. It never changes, so threads may share it.
class Translation {
 public:
  static Translation Incoming(const Type& peers, const Type& own) { return {peers, own, true}; }
  static Translation Outgoing(const Type& own, const Type& peers) { return {peers, own, false}; }

  // What to give the typed codec; null if each value must be boxed.
  const Type* direct() const { return direct_; }

  // Whether Rename does anything.
  bool renames() const { return match_ != nullptr && match_->renames(); }

  // These throw kBadArguments if the types do not match.
  // For an incoming value that the dynamic codec has read: gives it the names that `own` has.
  void Rename(Value& boxed) const;
  // Writes an outgoing one as a payload's only field.
  void Encode(void* value, Payload& out, const Destination* to) const {
    direct_ != nullptr ? proto::Encode({&direct_, 1}, &value, out, to)
                       : EncodeBoxed(value, out, to);
  }

 private:
  using Made = std::map<std::pair<const Type*, const Type*>, const Type*>;

  Translation(const Type& peers, const Type& own, bool incoming);
  const Type* MakeType(const Type& peers, const Type& own, Made& made);
  std::vector<Field> MakeMembers(const Type& peers, const Type& own, Made& made);
  void EncodeBoxed(const void* value, Payload& out, const Destination* to) const;

  const Type* peers_;
  const Type* own_;
  bool incoming_;
  const Type* direct_ = nullptr;
  std::unique_ptr<const internal::Match> match_;  // Null if they match exactly.
  std::vector<std::unique_ptr<Type>> types_;
};

// For a call's arguments, of which `own` may have more.
class ArgumentReader {
 public:
  ArgumentReader(Types peers, Types own);

  // `boxed` gets the Values that string views among `values` refer to.
  void Read(const PayloadView& payload, void* const* values, std::vector<Value>& boxed) const {
    boxed_types_.empty() ? Decode(payload, direct_types_, values)
                         : ReadMixed(payload, values, boxed);
  }

 private:
  void ReadMixed(const PayloadView& payload, void* const* values, std::vector<Value>& boxed) const;

  Types own_;
  std::vector<Translation> translations_;
  // Each argument is void in one of the two.
  std::vector<const Type*> direct_types_;
  std::vector<const Type*> boxed_types_;  // Empty if none is boxed.
};

}  // namespace objwire::proto
