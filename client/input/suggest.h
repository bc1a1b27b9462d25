// Near misses, for messages about a word that names nothing.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace objwire::input {

// "; did you mean X?" for the candidate that is nearly `word`; or nothing.
std::string Suggest(std::string_view word, const std::vector<std::string>& candidates);

}  // namespace objwire::input
