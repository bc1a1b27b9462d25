#include "objwire/runtime/protocol.h"

#include <algorithm>
#include <map>
#include <mutex>
#include "objwire/runtime/internal/draft.h"

namespace objwire {

struct internal::ProtocolData {
  std::string name;
  std::vector<Requirement> methods;
  std::vector<Protocol> parents;
};

namespace {

struct Protocols {
  std::mutex mutex;
  std::map<std::string, internal::ProtocolData, std::less<>> by_name;
};

Protocols& AllProtocols() {
  static auto* const protocols = new Protocols;
  return *protocols;
}

}  // namespace

Protocol Protocol::Define(std::string_view name, std::vector<Requirement> methods,
                          std::vector<Protocol> parents) {
  Protocols& all = AllProtocols();
  const std::lock_guard lock(all.mutex);
  const auto [entry, added] = all.by_name.try_emplace(std::string(name));
  if (added) {
    entry->second = {entry->first, std::move(methods), std::move(parents)};
  } else {
    internal::ThrowOrCollect(
        {Code::kNameTaken, "there is already a protocol named " + entry->first});
  }
  Protocol protocol;
  protocol.data_ = &entry->second;
  return protocol;
}

Protocol Protocol::Find(std::string_view name) {
  Protocols& all = AllProtocols();
  const std::lock_guard lock(all.mutex);
  Protocol protocol;
  if (const auto found = all.by_name.find(name); found != all.by_name.end())
    protocol.data_ = &found->second;
  return protocol;
}

std::string_view Protocol::name() const {
  return data_ != nullptr ? data_->name : std::string_view();
}

std::vector<Protocol> Protocol::Parents() const {
  return data_ != nullptr ? data_->parents : std::vector<Protocol>();
}

bool Protocol::ConformsTo(Protocol other) const {
  if (data_ == nullptr) return false;
  return other == *this || std::ranges::any_of(data_->parents, [other](Protocol parent) {
           return parent.ConformsTo(other);
         });
}

std::vector<Requirement> Protocol::Methods(Need need, Level level) const {
  if (data_ == nullptr) return {};
  std::vector<Requirement> methods = data_->methods;
  std::erase_if(methods, [=](const Requirement& method) {
    return method.need != need || method.level != level;
  });
  return methods;
}

std::optional<Requirement> Protocol::FindMethod(Selector selector, Need need, Level level) const {
  for (const Requirement& method : Methods(need, level)) {
    if (method.selector == selector) return method;
  }
  for (const Protocol parent : Parents()) {
    if (auto method = parent.FindMethod(selector, need, level)) return method;
  }
  return std::nullopt;
}

}  // namespace objwire
