#pragma once

#include <atomic>
#include <utility>

namespace objwire::calls {

// Remembers a value for each of a few immortal keys. Thread-safe, with no lock.
template <class Key, class Value>
class Memo {
 public:
  Memo() = default;
  Memo(const Memo&) = delete;
  Memo& operator=(const Memo&) = delete;
  ~Memo() {
    for (const Entry* entry = first_.load(); entry != nullptr;)
      delete std::exchange(entry, entry->next);
  }

  // Threads that come at once may each call `make`.
  template <class Make>
  const Value& Get(const Key& key, Make make) {
    for (const Entry* entry = first_.load(std::memory_order_acquire); entry != nullptr;
         entry = entry->next) {
      if (entry->key == &key) [[likely]]
        return entry->value;
    }
    return Add(key, make);
  }

 private:
  struct Entry {
    const Key* key;
    Value value;
    const Entry* next;
  };

  template <class Make>
  [[gnu::noinline]] const Value& Add(const Key& key, Make make) {
    auto* const added = new Entry{&key, make(), first_.load()};
    while (!first_.compare_exchange_weak(added->next, added)) {
    }
    return added->value;
  }

  std::atomic<const Entry*> first_{nullptr};
};

}  // namespace objwire::calls
