// Finds the object that has a name, and learns when an absent name is back. It takes no thread and
// does not poll, however many names there are.
#pragma once

#include <list>
#include <map>
#include <memory>

#include "objwire/client/calls/named_route.h"

namespace objwire::nodes {

class Core;

// Thread-safe. Proxies hold it, so it can outlive its Core.
class Resolver final : public calls::NameSource, public std::enable_shared_from_this<Resolver> {
 public:
  // Stands for the broker's root object; it is not a valid name.
  static constexpr const char* kBroker = "the broker";

  Resolver(std::weak_ptr<Core> core, calls::NodeContext& node)
      : core_(std::move(core)), node_(node.shared_from_this()) {}

  // Gives the name's present object, over the route that its calls will keep to.
  void Resolve(const std::string& name, Clock::time_point deadline, Found found) override;
  Handle WhenPresent(const std::string& name, std::function<void()> notice) override;

  // There is a new connection to the broker.
  void OnConnected();

 private:
  // A quarter of the calls that a connection may have unanswered. Further names are polled for.
  static constexpr std::size_t kMostAwaits = 16'384;

  struct Search;
  using SearchPtr = std::shared_ptr<Search>;
  struct Absence {
    std::list<std::function<void()>> notices;
    calls::CallPtr await;  // Null while there is no connection to ask on.
    bool over = false;
  };
  using AbsencePtr = std::shared_ptr<Absence>;

  // The steps of a search.
  void Begin(const SearchPtr& search);
  void AskDirectory(const SearchPtr& search);
  void MeetOwner(const SearchPtr& search);
  void AskOwner(const SearchPtr& search);
  // If `root` has gone, starts the search again, but only so often. Returns whether it did.
  bool Restart(const SearchPtr& search, const Ref& root);

  void Await(const std::string& name, const AbsencePtr& absence);
  void EndAbsence(const std::string& name, const AbsencePtr& absence);

  const std::weak_ptr<Core> core_;
  const std::shared_ptr<calls::NodeContext> node_;

  io::Mutex mutex_;
  // The searches that wait for an introduction, by the node that they want to meet.
  std::map<std::uint64_t, std::vector<SearchPtr>> meeting_ OBJWIRE_GUARDED_BY(mutex_);
  std::map<std::string, AbsencePtr> absences_ OBJWIRE_GUARDED_BY(mutex_);  // And what is in them.
};

}  // namespace objwire::nodes
