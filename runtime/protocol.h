// A Protocol is a named list of methods. Conformance is declared, never checked.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "objwire/runtime/internal/canonical.h"

namespace objwire {

namespace internal {
struct ProtocolData;
}

enum class Need : bool { kRequired, kOptional };
enum class Level : bool { kInstance, kClass };

struct Requirement {
  // As in `Requirement::Of<double(int)>("read:")`.
  template <class Sig>
  static Requirement Of(Selector selector, Need need = Need::kRequired,
                        Level level = Level::kInstance) {
    return [&]<class R, class... Args>(R (*)(Args...)) {
      return Requirement{selector,
                         &internal::SignatureOf<internal::Owned<R>, internal::Owned<Args>...>(),
                         need, level};
    }(static_cast<Sig*>(nullptr));
  }

  Selector selector;
  const Signature* signature;
  Need need;
  Level level;
};

// Immutable and immortal once defined.
class Protocol {
 public:
  Protocol() = default;

  // Throws kNameTaken if there is one of this name.
  static Protocol Define(std::string_view name, std::vector<Requirement> methods = {},
                         std::vector<Protocol> parents = {});
  // Null if there is none.
  static Protocol Find(std::string_view name);

  explicit operator bool() const { return data_ != nullptr; }
  friend bool operator==(Protocol, Protocol) = default;

  std::string_view name() const;
  std::vector<Protocol> Parents() const;
  // True of itself and its ancestors.
  bool ConformsTo(Protocol other) const;

  // One of its own four lists.
  std::vector<Requirement> Methods(Need need, Level level) const;
  // Searches its ancestors too.
  std::optional<Requirement> FindMethod(Selector selector, Need need, Level level) const;

 private:
  const internal::ProtocolData* data_ = nullptr;
};

}  // namespace objwire
