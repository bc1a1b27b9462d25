#include "objwire/broker/topics/pattern_table.h"

#include <gmock/gmock.h>

#include <random>
#include <set>

#include "objwire/client/access/pattern.h"

namespace objwire::broker {
namespace {

TEST(PatternTable, MatchesWhatAScanOfEveryPatternWould) {
  std::mt19937 random(1);
  const std::array<std::string, 7> parts{"a", "ab", "a-", "!", "b", "*", "*"};
  const auto draw = [&](std::size_t choices) {
    // Some go deeper than the trie.
    std::string text = (random() % 4 == 0 ? "a.a.a.a.a.a." : "") + parts.at(random() % choices);
    for (std::size_t more = random() % 4; more > 0; --more)
      text += "." + parts.at(random() % choices);
    return text;
  };
  std::size_t matches = 0;
  for (int round = 0; round < 50; ++round) {
    PatternTable<std::string> table;
    for (int i = 0; i < 4 * round; ++i) {
      const std::string pattern = i == 100 ? "**" : draw(7) + (random() % 4 == 0 ? ".**" : "");
      table[pattern] = pattern;
      if (random() % 4 == 0) table.Erase(std::string(table.all().begin()->first));
    }
    for (int i = 0; i < 100; ++i) {
      const std::string topic = draw(5);
      std::multiset<std::string> found;
      std::multiset<std::string> expected;
      table.ForEachMatch(topic, [&](const std::string& pattern) { found.insert(pattern); });
      for (const auto& [pattern, value] : table.all()) {
        if (access::PatternMatches(pattern, topic)) expected.insert(pattern);
      }
      ASSERT_EQ(found, expected) << topic;
      matches += found.size();
    }
  }
  EXPECT_GT(matches, 2000U);
}

}  // namespace
}  // namespace objwire::broker
