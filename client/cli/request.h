// Turns the words that someone typed into a send, for the commands and the shell alike.
#pragma once

#include <functional>

#include "objwire/objwire.h"

namespace objwire::cli {

// An object, what it exports, and what the user calls it.
struct Target {
  Target(std::string spoken, Ref found)
      : name(std::move(spoken)), object(std::move(found)), description(Describe(object)) {}

  // The whole selector for one that was typed, with any number of arguments.
  std::string SelectorFor(const std::string& word) const;
  const Description::Key& Property(const std::string& word) const;
  // Throws kNoSuchSelector, with a suggestion if there is one.
  [[noreturn]] void ThrowMissing(const char* what, const std::string& word) const;

  std::string name;
  Ref object;
  Description description;
};

// Suggests a name if this one is nearly right.
Ref Find(Node& node, const std::string& name);

// It refers to its Target.
struct Request {
  std::string selector;
  std::vector<Value> arguments;
  const Type* result = nullptr;
};

using WordReader = std::function<Value(std::string_view word, const Type& type)>;

// A word that starts with an argument's name and `=` gives that argument.
Request ReadRequest(const Target& target, const std::string& selector,
                    const std::vector<std::string>& words, const WordReader& read);
// From a list of the arguments, or a map of them by name.
Request ReadRequest(const Target& target, const std::string& selector, const Value& arguments);

// What `command`, a command of the program or the shell, takes after a name: selectors or keys.
std::vector<std::string> MembersFor(const std::string& command, const Description& description);

}  // namespace objwire::cli
