// Arguments that come from files, and results that go into them.
#pragma once

#include <optional>
#include <string>

#include "objwire/objwire.h"

namespace objwire::cli {

// The argument that a word such as `@frame.npy` stands for; empty for any other word. A stream
// reads its file as it goes.
std::optional<Value> ReadFileArgument(std::string_view word, const Type& declared);

// Saves bytes, an array, or all of a stream of them. An array gets a header if `path` ends in .npy.
// The file takes its name only once it is whole. "-" is standard output.
// It is opened before `get` is called.
void SaveResult(const std::function<Value()>& get, const std::string& path);

}  // namespace objwire::cli
