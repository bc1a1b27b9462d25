// A class or category as it is being described, before the runtime takes it in.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "objwire/runtime/class.h"

namespace objwire::internal {

struct MethodDraft {
  Selector selector{};
  std::optional<ImpDraft> imp{};  // Absent for a selector that is only exported.
  Level level = Level::kInstance;
  std::vector<std::string> argument_names{};
  MethodFlags flags = kNoFlags;
  bool local = false;
  bool is_unaware = false;  // A member or function that takes no Self, so not written for objwire.
  std::string doc{};
};

// Names a class that may not be registered yet, in one of three ways; by default the root.
struct ClassName {
  Class cls{};
  std::string name{};
  const InstanceType* type = nullptr;
};

struct Draft {
  enum class Form : std::uint8_t { kClass, kRoot, kCallback, kCategory };

  Form form = Form::kClass;
  std::string name{};
  ClassName base{};  // The superclass, or the class that a category extends.
  InstanceType* type = nullptr;
  Layout layout{};
  std::ptrdiff_t offset_from_base = 0;
  std::optional<Concurrency> concurrency{};

  std::string doc{};
  std::vector<MethodDraft> methods{};
  std::vector<Ivar> ivars{};
  std::vector<Property> properties{};
  std::vector<Event> events{};
  std::vector<std::function<void(Object*)>> event_hooks{};
  std::vector<Protocol> protocols{};
};

// The runtime sends these itself, so another process must never be able to.
bool IsHook(Selector selector, Level level);

// Registers the draft and runs +load, now or as soon as its base is registered. The result is
// null for a category that has to wait.
Class Submit(Draft draft);

// For a faulty definition. Returns only while this thread has a FailureCollector.
void ThrowOrCollect(Error error);

// While one lives, a faulty definition on this thread is recorded instead of thrown.
class FailureCollector {
 public:
  FailureCollector();
  FailureCollector(const FailureCollector&) = delete;
  FailureCollector& operator=(const FailureCollector&) = delete;
  ~FailureCollector();

  std::optional<Error> first;

 private:
  FailureCollector* outer_;
};

}  // namespace objwire::internal
