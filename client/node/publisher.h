// The names that one node owns.
#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>

#include "objwire/client/io/backoff.h"
#include "objwire/client/io/clock.h"
#include "objwire/client/io/locks.h"
#include "objwire/client/io/revocable.h"
#include "objwire/client/node.h"
#include "objwire/runtime/future.h"

namespace objwire::nodes {

class Core;

// Keeps the broker's directory told of them. Thread-safe.
class Publisher {
 public:
  explicit Publisher(Core& core) : core_(core) {}

  // Nil if this node has not published it.
  Ref Find(std::string_view name);
  std::vector<std::string> Names();

  Handle Publish(std::string_view name, Ref object, Sharing sharing);
  // Publishes every name again, on a new connection to the broker.
  void RestoreSoon();
  Handle WhenLost(std::function<void(const std::string&)> notice);
  // The broker says that another owner has the name now.
  void Lost(const std::string& name);
  // Takes every name from the broker, but leaves the objects to those who hold them.
  void WithdrawAll(Clock::time_point deadline);
  void Clear();

 private:
  struct Entry {
    Ref object;
    Sharing sharing;
    bool lost = false;  // Another owner has the name, and the program has been told.
  };
  using Table = std::map<std::string, Entry, std::less<>>;
  struct Restoration {
    std::uint64_t round = 0;                     // A later connection ends it.
    std::optional<std::set<std::string>> names;  // By default all.
    io::Backoff backoff;
  };

  // What has come of one restoration's announcements so far.
  struct Progress {
    Restoration next;  // With the names that need another attempt.
    Ref directory;
    io::Mutex mutex;
    std::size_t unanswered OBJWIRE_GUARDED_BY(mutex) = 0;
    bool cut_off OBJWIRE_GUARDED_BY(mutex) = false;  // The broker cannot reach its registry.
  };

  void TellLoss(const std::string& name);
  void RestoreLater(Restoration job, Clock::duration delay = {});
  void Restore(Restoration job);
  void OnAnnounced(Progress& progress, const std::string& name, const Ref& object,
                   const Result<void>& announced);
  // False if the name is no longer that object's.
  bool MarkRestored(const std::string& name, const Ref& object);
  Future<void> Withdraw(const std::string& name, const Ref& object,
                        std::optional<Clock::time_point> deadline = {});
  // Returns the object if that was its last name.
  Ref Remove(const std::string& name);
  Table Entries();

  Core& core_;
  const std::uint64_t secret_ = io::RandomSecret();
  std::atomic<std::uint64_t> round_{0};
  std::atomic<std::size_t> moves_{0};

  io::Mutex mutex_;
  Table entries_ OBJWIRE_GUARDED_BY(mutex_);
  std::unordered_map<Ref, std::size_t> name_counts_ OBJWIRE_GUARDED_BY(mutex_);
  std::vector<std::shared_ptr<io::Revocable<const std::string&>>> loss_notices_
      OBJWIRE_GUARDED_BY(mutex_);
};

}  // namespace objwire::nodes
