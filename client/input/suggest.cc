#include "objwire/client/input/suggest.h"

#include <algorithm>
#include <numeric>
#include <tuple>
#include <utility>

#include "objwire/runtime/text.h"

namespace objwire::input {
namespace {

// Insertions, deletions and changes of a byte, regardless of case.
std::size_t Distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const unsigned char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 0; j < b.size(); ++j) {
      const bool same = std::tolower(letter) == std::tolower(static_cast<unsigned char>(b[j]));
      diagonal = std::exchange(row[j + 1],
                               std::min({row[j] + 1, row[j + 1] + 1, diagonal + (same ? 0 : 1)}));
    }
  }
  return row.back();
}

}  // namespace

std::string Suggest(std::string_view word, const std::vector<std::string>& candidates) {
  const std::string* best = nullptr;
  std::size_t least = std::min<std::size_t>(word.size() / 3 + 2, 4);
  for (const std::string& candidate : candidates) {
    if (candidate == word || candidate.size() >= word.size() + least ||
        word.size() >= candidate.size() + least)
      continue;
    if (const std::size_t distance = Distance(word, candidate);
        distance < least && distance < word.size())
      std::tie(best, least) = std::pair(&candidate, distance);
  }
  return best != nullptr ? "; did you mean " + Printable(*best) + "?" : "";
}

}  // namespace objwire::input
