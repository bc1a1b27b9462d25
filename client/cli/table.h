// Rows of text: aligned under a heading for a terminal, and bare and tab-separated for a pipe.
#pragma once

#include <chrono>
#include <iosfwd>
#include <string>
#include <vector>

#include "objwire/runtime/value.h"

namespace objwire::cli {

// Whether standard output is a terminal.
bool OnTerminal();
// `text` in an SGR style such as "1" for bold, on a terminal that wants colour.
std::string Styled(const char* style, const std::string& text);

// Three figures and a unit, such as "1.25 ms".
std::string ToText(std::chrono::nanoseconds time);

using Row = std::vector<std::string>;
void PrintTable(const Row& heading, const std::vector<Row>& rows, std::ostream& out);
// A list of structs, with their field names as the heading.
void PrintTable(const Value& records, std::ostream& out);

}  // namespace objwire::cli
