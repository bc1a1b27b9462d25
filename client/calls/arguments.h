// Matches what a call brought to what its method takes. Every caller goes through this, whether it
// sent C++ types or, as the command line and Python do, Values.
#pragma once

#include <optional>
#include <vector>

#include "objwire/client/calls/call.h"

namespace objwire::calls {

// The property or event that a built-in selector names in its first argument. Throws kBadArguments.
std::string KeyNamedBy(const Call& call);

// One call's arguments, in the declared types of its method. Text may point into the call.
class Arguments {
 public:
  // Throws kBadArguments if they do not fit, or if the method cannot give the result that is
  // wanted.
  //
  // A parameter such as shared_ptr<T> takes only this node's own objects. If it is given a proxy,
  // that may be the caller's promise of one, so this blocks to ask the proxy what it stands for.
  Arguments(Call& call, const Ref& object, const Signature& declared, const WireMessage::Fit& fit);

  void* const* data() const { return storage_->data(); }

 private:
  void Decode(const Call& call, const Signature& declared);
  void DecodeWithPromisesResolved(Call& call, const Signature& declared, Error misfit);

  const proto::ArgumentReader& reader_;
  std::vector<Value> converted_;  // Holds the text that `storage_` views, where types differed.
  std::optional<internal::TypedStorage> storage_;
};

}  // namespace objwire::calls
