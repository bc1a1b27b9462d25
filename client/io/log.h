// The library logs through the spdlog logger named "objwire". Unless the program has registered
// its own by then, that one writes warnings and errors to standard error.
//
// A thread of its own does the writing, so a log that is stuck holds up nothing else. Lines that
// find too many waiting are dropped and counted. All of this is thread-safe.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

namespace spdlog::sinks {
class sink;  // NOLINT(readability-identifier-naming): spdlog's name.
}

namespace objwire::io {

// Each message is escaped onto one line, and a flood of warnings is thinned.
void LogInfo(std::string_view message);
void LogWarning(std::string_view message);

// Waits for the lines so far to be written, but not for a log that is stuck. exit() does so too.
void LogFlush();
std::uint64_t LogLinesDropped();

// Unlike spdlog's own, it holds no lock while it writes, so a full pipe blocks only the writer.
std::shared_ptr<spdlog::sinks::sink> LogSinkForStandardError();

}  // namespace objwire::io
