#include "objwire/client/hosted.h"

#include "objwire/runtime/define.h"
#include "objwire/runtime/plugin.h"

namespace objwire {
namespace {

// Those of the plug-in that this thread is loading.
constinit thread_local std::vector<Hosted::Start>* loading = nullptr;

}  // namespace

Hosted::Hosted(Start start) {
  if (loading != nullptr) loading->push_back(std::move(start));
}

std::vector<Handle> Hosted::Load(const std::string& path, Node& node) {
  std::vector<Start> starts;
  {
    const Handle done([outer = std::exchange(loading, &starts)] { loading = outer; });
    LoadPlugin(path);
  }
  std::vector<Handle> handles;
  handles.reserve(starts.size());
  for (const Start& start : starts) handles.push_back(start(node));
  return handles;
}

}  // namespace objwire
