#include "objwire/client/calls/sink.h"

#include "objwire/client/io/log.h"
#include "objwire/runtime/runtime.h"

namespace objwire::calls {

Ref MakeSink(std::function<void(const Update&)> callback) {
  const std::function<void(const std::vector<Update>&)> deliver =
      [callback = std::move(callback)](const std::vector<Update>& batch) {
        const CallScope own(CallScope::served(),
                            {.caller = CallScope::context().caller, .stop = std::stop_token()});
        for (const Update& update : batch) {
          if (const Result<void> result = Try([&] { callback(update); }); !result.ok())
            io::LogWarning("a watch's callback threw: " + result.error().message());
        }
      };
  return Value::From(deliver).As<Ref>();
}

}  // namespace objwire::calls
