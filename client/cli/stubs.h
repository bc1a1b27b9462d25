// Source code that declares what an object exports. A description comes from a peer, so its names
// and docs appear only as checked identifiers, string literals and comments.
#pragma once

#include <set>
#include <string>

#include "objwire/client/description.h"

namespace objwire::cli {

// A header with the structs, enums and Interface, in the C++ namespace `scope` unless that is
// empty.
std::string CppStubs(const Description& description, const std::string& scope);
// A .pyi file.
std::string PythonStubs(const Description& description);

// What the two have in common.
namespace stubs {

bool IsIdentifier(std::string_view text);
// A string literal of both languages.
std::string Quoted(std::string_view text);
// Throws kTooLarge for a type that holds itself, or doubles at each level.
void CheckSize(int depth, const std::string& spelling);

// Gives out the identifiers of one scope.
class Identifiers {
 public:
  // `reserved` are words with spaces between them.
  explicit Identifiers(std::string_view reserved);

  bool IsFree(const std::string& name) const {
    return IsIdentifier(name) && !taken_.contains(name);
  }
  // `text` itself if that is free, and otherwise something like it.
  std::string Take(std::string_view text);

 private:
  std::set<std::string> taken_;
  std::size_t last_number_ = 1;
};

}  // namespace stubs
}  // namespace objwire::cli
