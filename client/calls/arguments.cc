#include "objwire/client/calls/arguments.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "objwire/client/calls/route.h"
#include "objwire/client/calls/streaming.h"
#include "objwire/runtime/internal/dispatch.h"

namespace objwire::calls {
namespace {

// Whether some parameter, or a part of one, takes objects but not `proxy`.
bool RefusesProxy(const Signature& declared, const Ref& proxy) {
  std::vector<const Type*> unchecked = declared.arguments;
  std::set<const Type*> seen;  // Types can be recursive.
  while (!unchecked.empty()) {
    const Type* type = unchecked.back();
    unchecked.pop_back();
    if (!seen.insert(type).second || type->kind == Kind::kCallback) continue;
    if (type->kind == Kind::kObject &&
        !type->layout.set_ref(internal::TypedStorage(*type)[0], proxy)) {
      return true;
    }
    for (const Field& field : type->fields) unchecked.push_back(field.type);
  }
  return false;
}

}  // namespace

Arguments::Arguments(Call& call, const Ref& object, const Signature& declared,
                     const WireMessage::Fit& fit)
    : reader_(fit.arguments) {
  std::vector<Ref>& references = call.arguments().references;
  for (Ref& reference : references) reference = Membrane::Unwrap(reference);
  if (call.arguments().has_new_kinds) IntroduceStreams(call, references);
  try {
    if (!fit.refusal.empty()) throw Error(Code::kBadArguments, fit.refusal);
    try {
      Decode(call, declared);
    } catch (Error& misfit) {
      DecodeWithPromisesResolved(call, declared, std::move(misfit));
    }
  } catch (Error& error) {
    throw std::move(error).Within(internal::DescribeMismatch(
        object.object(), call.message().FindKey()->selector, declared, call.message().signature()));
  }
  // So that their release leaves ahead of the answer.
  references.clear();
  call.arguments().ClearBlocks();
}

void Arguments::Decode(const Call& call, const Signature& declared) {
  const internal::TypedStorage& storage = storage_.emplace(declared.arguments);
  reader_.Read(call.arguments().view(), storage.data(), converted_);
  if (!declared.defaults.empty()) [[unlikely]]
    internal::FillDefaults(declared, call.message().signature().arguments.size(), storage.data());
}

void Arguments::DecodeWithPromisesResolved(Call& call, const Signature& declared, Error misfit) {
  std::vector<Ref>& references = call.arguments().references;
  const auto proxy = std::ranges::find_if(references, RouteOf);
  if (misfit.code() != Code::kBadArguments || proxy == references.end() ||
      !RefusesProxy(declared, *proxy)) {
    throw std::move(misfit);
  }
  // The question follows the proxy to its object, and waits wherever that is still a promise. If
  // the object is this node's, the answer brings it home. The call keeps its turn meanwhile, so
  // later calls cannot overtake it.
  const CallScope one_deadline({.timeout = call.node().Deadline() - io::Now()});
  std::unordered_map<Ref, Ref> resolved;
  std::optional<Error> failure;
  for (Ref& reference : references) {
    if (RouteOf(reference) == nullptr) continue;
    const auto [known, added] = resolved.try_emplace(reference, reference);
    if (added) {
      const Result<Ref> object = reference.TrySend<Ref, "objwire.self">();
      if (object.ok() && RouteOf(object.value()) == nullptr) known->second = object.value();
      if (!object.ok() && !failure && object.error().code() != Code::kNoSuchSelector)
        failure = object.error();
    }
    reference = known->second;
  }
  if (call.interrupted()) throw call.InterruptionError(Ran::kNo);
  try {
    Decode(call, declared);
  } catch (const Error& error) {
    if (!failure) throw;
    // Without the start of its message, which names the question that this node has asked.
    const std::string cause = NotRunBecauseOf(*failure).message();
    const std::size_t end_of_name = cause.find("]: ");
    throw Error(error.code(),
                "an object among the arguments could not be had: " +
                    cause.substr(end_of_name == std::string::npos ? 0 : end_of_name + 3));
  }
}

std::string KeyNamedBy(const Call& call) {
  const proto::Types types = call.message().signature().arguments;
  if (types.empty()) throw Error(Code::kBadArguments, "the property is not named");
  return proto::DecodeDynamic({call.arguments().bytes.view()}, types.first(1))[0].As<std::string>();
}

}  // namespace objwire::calls
