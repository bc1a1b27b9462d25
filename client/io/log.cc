#include "objwire/client/io/log.h"

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <chrono>
#include <mutex>

#include "objwire/client/io/process.h"
#include "objwire/runtime/value.h"

namespace objwire::io {
namespace {

constexpr std::size_t kLongestLine = 2000;
constexpr int kWarningsPerSecond = 20;

spdlog::logger& Logger() {
  static const auto& logger = *new std::shared_ptr<spdlog::logger>([] {
    if (auto registered = spdlog::get("objwire")) return registered;
    auto own = std::make_shared<spdlog::logger>("objwire",
                                                std::make_shared<spdlog::sinks::stderr_sink_mt>());
    own->set_level(spdlog::level::warn);
    return own;
  }());
  return *logger;
}

}  // namespace

void LogInfo(std::string_view message) {
  if (Logger().should_log(spdlog::level::info))
    Logger().info("{}", Printable(message, kLongestLine));
}

void LogWarning(std::string_view message) {
  struct Throttle {
    std::mutex mutex;
    std::chrono::steady_clock::time_point second_ends;
    int in_this_second = 0;
  };
  auto& [mutex, second_ends, in_this_second] = OfThisProcess<Throttle>();
  const std::lock_guard lock(mutex);
  if (const auto now = std::chrono::steady_clock::now(); now >= second_ends) {
    if (in_this_second > kWarningsPerSecond)
      Logger().warn("{} more warnings were left out", in_this_second - kWarningsPerSecond);
    second_ends = now + std::chrono::seconds(1);
    in_this_second = 0;
  }
  if (++in_this_second <= kWarningsPerSecond) Logger().warn("{}", Printable(message, kLongestLine));
}

}  // namespace objwire::io
