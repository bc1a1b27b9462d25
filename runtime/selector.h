// A Selector is the interned name of a method: equal names give one selector.
#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

namespace objwire {

namespace internal {

struct Key;

struct SelectorRecord {
  std::string name{};
  mutable std::atomic<const Key*> keys{};  // One for each signature that it has been sent with.
};

// A name with colons takes one argument for each; a plain name takes any number.
constexpr bool NameTakes(std::string_view name, std::size_t arguments) {
  std::size_t colons = 0;
  for (const char c : name) colons += c == ':' ? 1 : 0;
  return colons == 0 || colons == arguments;
}

}  // namespace internal

class Selector {
 public:
  Selector() = default;
  // Copies the name, and keeps it for the life of the process.
  Selector(std::string_view name);
  Selector(const char* name) : Selector(std::string_view(name)) {}
  Selector(const std::string& name) : Selector(std::string_view(name)) {}

  // The null selector if `name` was never interned. Use it for names that others supply.
  static Selector Find(std::string_view name);

  const std::string& name() const;
  explicit operator bool() const { return record_ != nullptr; }
  const internal::SelectorRecord* record() const { return record_; }
  friend bool operator==(Selector, Selector) = default;

 private:
  const internal::SelectorRecord* record_ = nullptr;
};

// A selector written as a template argument: the "add:to:" in `Send<int, "add:to:">`.
template <std::size_t N>
struct SelectorLiteral {
  constexpr SelectorLiteral(const char (&name)[N]) {
    for (std::size_t i = 0; i < N; ++i) text[i] = name[i];
  }
  char text[N]{};
};

}  // namespace objwire

template <>
struct std::hash<objwire::Selector> {
  std::size_t operator()(objwire::Selector selector) const noexcept {
    return std::hash<const void*>{}(selector.record());
  }
};
