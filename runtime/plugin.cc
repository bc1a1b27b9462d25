#include "objwire/runtime/plugin.h"

#include <dlfcn.h>

#include "objwire/runtime/internal/draft.h"

namespace objwire {

void LoadPlugin(const std::string& path) {
  // An exception cannot cross dlopen.
  internal::FailureCollector failures;
  const std::string file = path.find('/') == std::string::npos ? "./" + path : path;
  if (dlopen(file.c_str(), RTLD_NOW | RTLD_NODELETE) == nullptr) {
    throw Error(Code::kMisuse, std::string("cannot load a plug-in: ") + dlerror());
  }
  if (failures.first) throw std::move(*failures.first).Within(path);
}

}  // namespace objwire
