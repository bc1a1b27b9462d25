// Looks into a running object of another process. None of it costs anything until it is asked for.
// All but Explain need the policy's `administer`. Through a name that replicas share, each reaches
// one of them.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "objwire/client/update.h"
#include "objwire/runtime/clock.h"
#include "objwire/runtime/ref.h"

namespace objwire {

struct Explanation {
  std::string route{};  // Empty if the call did not reach its object.
  std::chrono::nanoseconds total{};
  std::chrono::nanoseconds waiting{};  // For the object's turn, and a thread.
  std::chrono::nanoseconds running{};
  std::string behind{};  // The call that had the object when this one came, if any.

  std::chrono::nanoseconds network() const { return total - waiting - running; }
};

// Runs `send`, and says where the time of its first blocking remote call went, even if that throws.
void Explain(const std::function<void()>& send, Explanation& explanation);

// The remote calls of one selector that ended since the last reading, from their arrival on.
struct SelectorLoad {
  std::string selector{};
  std::uint64_t calls = 0;
  std::uint64_t errors = 0;
  std::chrono::nanoseconds median{};  // Both to within an eighth.
  std::chrono::nanoseconds p99{};
};
OBJWIRE_STRUCT(SelectorLoad, selector, calls, errors, median, p99)

// Counts while it lives.
class LoadMeter {
 public:
  explicit LoadMeter(const Ref& object);
  std::vector<SelectorLoad> Read() const;

 private:
  Ref meter_;
};

struct Holding {
  std::string holder{};
  std::string route{};       // "direct" or "relayed".
  std::string class_name{};  // Known only on a direct route.
  std::uint64_t objects = 0;
};
OBJWIRE_STRUCT(Holding, holder, route, class_name, objects)

// Who holds references to any object of the node that owns `object`.
std::vector<Holding> Holders(const Ref& object);

// Both interpose on one exported selector, for local sends too, until the object that they return
// is dropped or its connection ends. Each update of a trace is a map of caller, arguments, result
// or error, and running_ns; objects in it are only described.
[[nodiscard]] Ref Trace(const Ref& object, std::string_view selector,
                        std::function<void(const Update&)> callback);

struct Fault {
  std::chrono::nanoseconds delay{};  // It keeps the object's turn, as a slow method would.
  std::string message{};             // If not empty, it is raised in place of the method.
  double fraction = 1;               // Of the calls, evenly spread.
};
OBJWIRE_STRUCT(Fault, delay, message, fraction)

[[nodiscard]] Ref Inject(const Ref& object, std::string_view selector, const Fault& fault);

}  // namespace objwire
