// Values by topic pattern, and which of them match a topic.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>

#include "objwire/client/access/pattern.h"

namespace objwire::broker {

// The patterns form a trie of their parts, so a match visits only the branches that the topic leads
// into, however many other patterns there are. A node of the trie is just the hash of its path, and
// the trie is cut off below a few parts, so a long pattern takes little more memory than its text.
// Not thread-safe.
template <class T>
class PatternTable {
 public:
  // Adds a default value if there is none.
  T& operator[](const std::string& pattern) {
    const auto [entry, added] = values_.try_emplace(pattern);
    if (added) {
      const Path end = Walk(pattern, [this](Path path) { ++nodes_[path].patterns_through; });
      nodes_[end].ending.emplace(entry->first, &entry->second);
    }
    return entry->second;
  }

  // Null if there is none.
  T* Find(const std::string& pattern) {
    const auto entry = values_.find(pattern);
    return entry != values_.end() ? &entry->second : nullptr;
  }

  // It must be there.
  void Erase(const std::string& pattern) {
    nodes_[Walk(pattern, [](Path /*path*/) {})].ending.erase(pattern);
    Walk(pattern, [this](Path path) {
      if (--nodes_[path].patterns_through == 0) nodes_.erase(path);
    });
    values_.erase(pattern);
  }

  // By pattern.
  const std::map<std::string, T>& all() const { return values_; }

  // `visit(value)`, once for each pattern that matches. `topic` has no `*`.
  template <class Visit>
  void ForEachMatch(std::string_view topic, Visit visit) const {
    Descend(kRoot, 1, topic, topic, visit);
  }

 private:
  using Path = std::uint64_t;
  static constexpr Path kRoot = 0;
  static constexpr int kDeepest = 8;

  struct Node {
    std::size_t patterns_through = 0;
    std::map<std::string_view, const T*> ending;  // Here, or below where the trie is cut off.
  };

  static Path Child(Path parent, std::string_view part) {
    return (parent ^ std::hash<std::string_view>()(part)) * 0x9e3779b97f4a7c15 + 1;
  }

  // Visits each node on the way to `pattern`, and returns the last.
  template <class Visit>
  static Path Walk(std::string_view pattern, Visit visit) {
    Path path = kRoot;
    for (int depth = 1; depth <= kDeepest && pattern.data() != nullptr; ++depth)
      visit(path = Child(path, access::TakePart(pattern)));
    return path;
  }

  template <class Visit>
  void Descend(Path parent, int depth, std::string_view rest, std::string_view topic,
               Visit& visit) const {
    const std::string_view own = access::TakePart(rest);
    for (const std::string_view part : {std::string_view("**"), std::string_view("*"), own}) {
      const Path path = Child(parent, part);
      const auto node = nodes_.find(path);
      if (node == nodes_.end()) continue;
      if (part != "**" && rest.data() != nullptr && depth < kDeepest) {
        Descend(path, depth + 1, rest, topic, visit);
        continue;
      }
      for (const auto& [pattern, value] : node->second.ending) {
        if (access::PatternMatches(pattern, topic)) visit(*value);
      }
    }
  }

  std::map<std::string, T> values_;
  std::unordered_map<Path, Node> nodes_;
};

}  // namespace objwire::broker
