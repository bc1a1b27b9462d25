#include "objwire/runtime/selector.h"

#include <mutex>
#include <unordered_map>

namespace objwire {
namespace {

struct Names {
  std::mutex mutex;
  std::unordered_map<std::string_view, const internal::SelectorRecord*> records;
};

Names& AllNames() {
  static auto* const names = new Names;
  return *names;
}

}  // namespace

Selector::Selector(std::string_view name) {
  if (name.empty()) return;
  Names& names = AllNames();
  const std::lock_guard lock(names.mutex);
  if (const auto found = names.records.find(name); found != names.records.end()) {
    record_ = found->second;
  } else {
    record_ = new internal::SelectorRecord{std::string(name)};
    names.records.emplace(record_->name, record_);
  }
}

Selector Selector::Find(std::string_view name) {
  Names& names = AllNames();
  const std::lock_guard lock(names.mutex);
  Selector selector;
  if (const auto found = names.records.find(name); found != names.records.end()) {
    selector.record_ = found->second;
  }
  return selector;
}

const std::string& Selector::name() const {
  static const auto* const kNone = new std::string;
  return record_ != nullptr ? record_->name : *kNone;
}

}  // namespace objwire
