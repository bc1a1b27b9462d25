// Reads types back from the text that ToString gives.
#pragma once

#include <deque>
#include <map>

#include "objwire/client/description.h"

namespace objwire::cli {

// It owns the types that it returns.
class TypeReader {
 public:
  // A name that has not been declared is an enum or message of `other`, or else a class.
  explicit TypeReader(Description other);

  // A struct, enum or message, for the caller to fill.
  Type& Declare(const std::string& name);
  // Throws kBadArguments.
  const Type& Read(std::string_view text) { return Read(text, 0); }

 private:
  const Type& Read(std::string_view text, int depth);
  // Empty unless `name` is that of a built-in template.
  std::optional<Type> ReadTemplate(std::string_view name, std::vector<std::string_view> arguments,
                                   int depth);
  std::vector<Field> ReadEach(const std::vector<std::string_view>& texts, int depth);

  const Description other_;
  std::deque<Type> types_;
  std::map<std::string, const Type*, std::less<>> by_text_;
};

}  // namespace objwire::cli
