#include "objwire/client/cli/table.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <iomanip>
#include <sstream>

#include "objwire/runtime/runtime.h"

namespace objwire::cli {
namespace {

constexpr std::size_t kLongestCell = 2000;

std::size_t Width(const std::string& text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

}  // namespace

bool OnTerminal() { return isatty(STDOUT_FILENO) == 1; }

std::string Styled(const char* style, const std::string& text) {
  const char* plain = std::getenv("NO_COLOR");
  const char* terminal = std::getenv("TERM");
  if (!OnTerminal() || (plain != nullptr && *plain != '\0') ||
      (terminal != nullptr && std::string_view(terminal) == "dumb"))
    return text;
  return std::string("\033[") + style + "m" + text + "\033[0m";
}

std::string ToText(std::chrono::nanoseconds time) {
  auto count = static_cast<double>(time.count());
  std::size_t unit = 0;
  for (; count >= 999.5 && unit < 3; ++unit) count /= 1000;
  std::ostringstream text;
  text << std::fixed
       << std::setprecision(unit == 0 || count >= 99.95 ? 0
                            : count >= 9.995            ? 1
                                                        : 2)
       << count << ' ' << std::array{"ns", "µs", "ms", "s"}.at(unit);
  return text.str();
}

void PrintTable(const Row& heading, const std::vector<Row>& rows, std::ostream& out) {
  const bool aligned = OnTerminal();
  std::vector<Row> all = {heading};
  all.insert(all.end(), rows.begin(), rows.end());
  std::vector<std::size_t> widths(heading.size());
  for (Row& row : all) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      row[i] = Printable(row[i], kLongestCell);
      widths.at(i) = std::max(widths.at(i), Width(row[i]));
    }
  }
  for (std::size_t index = aligned ? 0 : 1; index < all.size(); ++index) {
    const Row& row = all[index];
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      line += row[i];
      if (i + 1 < row.size())
        line += aligned ? std::string(widths[i] - Width(row[i]) + 2, ' ') : "\t";
    }
    out << (index == 0 ? Styled("1", line) : line) << '\n';
  }
}

void PrintTable(const Value& records, std::ostream& out) {
  Row heading;
  std::vector<Row> rows;
  for (const Value& record : records.As<Value::List>()) {
    heading.clear();
    Row& row = rows.emplace_back();
    for (const auto& [key, cell] : record.As<Value::Map>()) {
      std::string& title = heading.emplace_back(key.As<std::string>());
      for (char& letter : title)
        letter = letter == '_' ? ' ' : static_cast<char>(std::toupper(letter));
      row.push_back(cell.If<std::string>() != nullptr ? *cell.If<std::string>() : ToString(cell));
    }
  }
  if (!rows.empty()) PrintTable(heading, rows, out);
}

}  // namespace objwire::cli
