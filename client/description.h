// What an object exports, for programs that learn of it at run time: shells, bindings and tools.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "objwire/runtime/type.h"

namespace objwire {

// Its Types have no layout, and last as long as any copy of it.
struct Description {
  struct Arrangement {
    std::string selector;
    std::vector<Value> arguments;     // Nil where the caller is to put its own.
    std::vector<std::size_t> places;  // Where each of those goes.
  };
  struct Method {
    std::string selector{};
    Signature signature{};
    std::vector<std::string> argument_names{};
    bool idempotent = false;
    std::string doc{};

    // Such as "add:to: (a: int64, b: int64) -> int64".
    std::string Synopsis() const;
    // By the argument's own name, or else by its keyword in the selector.
    std::optional<std::size_t> IndexOf(std::string_view name) const;
    // What to send for `positional` arguments and then the named ones. Throws kBadArguments unless
    // that gives every argument once, or leaves it to its default.
    Arrangement Arrange(std::size_t positional, const std::vector<std::string>& names) const;
    // The selector that gives only the first `count` arguments.
    std::string SelectorFor(std::size_t count) const;
  };
  // A property or an event.
  struct Key {
    std::string name{};
    const Type* type = nullptr;
    bool readonly = false;
    std::string doc{};
  };

  // By its whole selector, or by its first keyword; `arguments` settles a tie. Null if there is
  // none. Throws kNoSuchSelector if there are several.
  const Method* FindMethod(std::string_view word, std::size_t arguments) const;
  // The method that a send of exactly this selector would reach, or null.
  const Method* Answering(std::string_view selector, std::size_t arguments) const;
  const Key* FindProperty(std::string_view name) const;
  // "; did you mean X?" for the selector, property or event that is nearly `word`; or nothing.
  std::string Suggest(std::string_view word) const;
  // A .proto file that stands alone, with the arguments and the result of each method.
  std::string ToProto() const;

  std::vector<std::string> classes{};  // The object's own first.
  std::string doc{};
  std::vector<std::string> protocols{};
  std::vector<Method> methods{};  // Without the shorter forms of those that have defaults.
  std::vector<Key> properties{};
  std::vector<Key> events{};
  std::vector<const Type*>
      types{};  // The structs, enums and messages in all those, each name once.
  std::shared_ptr<const void> storage{};
};

// Asks the object.
Description Describe(const Ref& object);

// Each reason why a caller that was written for `before` could fail, or be misunderstood, if it
// called `after`. Empty if there is none.
std::vector<std::string> BreakingChanges(const Description& before, const Description& after);

}  // namespace objwire
