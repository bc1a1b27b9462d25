#include "objwire/runtime/interface.h"

#include "objwire/runtime/internal/matching.h"

namespace objwire::internal {
namespace {

constinit thread_local StubRecorder* recorder = nullptr;

}  // namespace

StubRecorder::StubRecorder() { recorder = this; }
StubRecorder::~StubRecorder() { recorder = nullptr; }

void StubRecorder::Note(const char* selector, const Signature& (*signature)()) {
  // Describing a type constructs one, and that may be another interface.
  if (StubRecorder* const active = std::exchange(recorder, nullptr)) {
    active->requirements.push_back({selector, &signature(), Need::kRequired, Level::kInstance});
    recorder = active;
  }
}

void CheckRequirements(const std::vector<Requirement>& requirements, std::string_view subject,
                       const std::function<const Signature*(const Requirement&)>& find) {
  std::string misfits;
  for (const Requirement& required : requirements) {
    const std::string line =
        "\n  " + required.selector.name() + " " + ToString(*required.signature) + ": ";
    const Signature* declared = find(required);
    if (declared == nullptr) {
      misfits += line + "no such selector is exported";
      continue;
    }
    for (const std::string& refusal : RefusalsOfSend(*required.signature, *declared))
      misfits += line + refusal;
  }
  if (!misfits.empty())
    throw Error(Code::kBadArguments, Printable(subject) + " does not fit the interface:" + misfits);
}

void CheckRequirements(const std::vector<Requirement>& requirements, Class cls) {
  CheckRequirements(requirements, cls.name(),
                    [cls](const Requirement& required) -> const Signature* {
                      if ((cls.FlagsOf(required.selector) & kExported) == 0) return nullptr;
                      const std::optional<Method> method = cls.FindMethod(required.selector);
                      // One that is forwarded has no signature to contradict the interface.
                      return method ? &method->signature() : required.signature;
                    });
}

}  // namespace objwire::internal
