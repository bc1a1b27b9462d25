#include "objwire/broker/directory/search.h"

#include <algorithm>

#include "objwire/client/calls/send.h"

namespace objwire::broker {

void Search::Start(Sources sources, std::string name, Finished done) {
  if (const auto found = sources.directory->Find(name)) return done(*found);
  const std::vector<Claimant> claimants = sources.registry->Claimants(name);
  std::make_shared<Search>(std::move(sources), std::move(name), std::move(done))
      ->Continue(claimants);
}

void Search::Continue(const std::vector<Claimant>& claimants) {
  const auto& [context, directory, registry, brokers] = sources_;
  if (const auto found = directory->Find(name_)) return done_(*found);
  const auto far = std::ranges::find_if(
      claimants,
      [here = context->id()](const Claimant& claimant) { return claimant.broker != here; });
  if (far == claimants.end())
    return fresh_ ? done_(nodes::NoSuchName(name_)) : TryAgain(nodes::NoSuchName(name_));
  if (far->replica) directory->GatherFarReplicas(name_, claimants);

  const Error unreachable(Code::kUnreachable, "\"" + name_ + "\" is published at " +
                                                  brokers->Describe(far->broker) +
                                                  ", which does not answer");
  const Ref root = brokers->RootOf(far->broker);
  if (!root || far->replica) return TryAgain(unreachable);
  calls::Ask<Ref, "resolve:">(
      *context, root, Directory::kResolvePatience,
      [self = shared_from_this(), unreachable](const Result<Ref>& object) {
        if (object.ok()) return self->done_(Directory::Found{object.value()});
        const bool absent = object.error().code() == Code::kNoSuchName;
        self->TryAgain(absent ? nodes::NoSuchName(self->name_) : unreachable);
      },
      name_);
}

void Search::TryAgain(Error failure) {
  if ((fresh_ && io::Now() >= give_up_) || sources_.context->closing())
    return done_(std::move(failure));
  const auto read = [self = shared_from_this()] {
    self->sources_.registry->Read(
        self->name_, [self](const std::vector<Claimant>& claimants) { self->Continue(claimants); });
  };
  if (!std::exchange(fresh_, true)) return read();
  pause_ = std::clamp<Clock::duration>(2 * pause_, std::chrono::milliseconds(2),
                                       std::chrono::milliseconds(100));
  sources_.context->scheduler().Post(read, pause_);
}

}  // namespace objwire::broker
