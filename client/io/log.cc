#include "objwire/client/io/log.h"

#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/sink.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <chrono>
#include <deque>

#include "objwire/client/io/process.h"
#include "objwire/client/io/worker_pool.h"
#include "objwire/runtime/value.h"

namespace objwire::io {
namespace {

constexpr std::size_t kLongestLine = 2000;
constexpr int kWarningsPerSecond = 20;

spdlog::logger& Logger() {
  static const auto& logger = *new std::shared_ptr<spdlog::logger>([] {
    if (auto registered = spdlog::get("objwire")) return registered;
    auto own = std::make_shared<spdlog::logger>("objwire", LogSinkForStandardError());
    own->set_level(spdlog::level::warn);
    return own;
  }());
  return *logger;
}

// The lines that have yet to be written, and the thread that writes them while there are any.
class LogQueue {
 public:
  void Add(spdlog::level::level_enum level, std::string text) {
    [[maybe_unused]] static const int registered =
        std::atexit(LogFlush) + std::at_quick_exit(LogFlush);
    const Lock lock(mutex_);
    if (lines_.size() == kMostLines) return void(++dropped_);
    lines_.push_back({spdlog::log_clock::now(), level, std::move(text)});
    ++added_;
    if (!has_writer_)
      has_writer_ =
          Try([this] { StartLibraryThread("objwire-log", [this] { Write(); }).detach(); }).ok();
    changed_.NotifyAll();
  }

  void Flush() {
    constexpr std::chrono::milliseconds kStuckAfter{200};
    const Lock lock(mutex_);
    for (const std::uint64_t wanted = added_; written_ < wanted && written_ != stuck_at_;) {
      const std::uint64_t before = written_;
      const Clock::time_point give_up = Clock::now() + kStuckAfter;
      while (written_ == before && changed_.WaitUntil(mutex_, give_up)) {
      }
      if (written_ == before) stuck_at_ = before;
    }
  }

  // For a line that the sink could not write. Saying so there would be of no use.
  void NoteDropped() {
    const Lock lock(mutex_);
    ++dropped_;
    ++told_;
  }
  std::uint64_t dropped() const { return dropped_; }

 private:
  static constexpr std::size_t kMostLines = 8192;

  struct Line {
    spdlog::log_clock::time_point time;
    spdlog::level::level_enum level;
    std::string text;
  };

  void Write() {
    constexpr std::chrono::seconds kIdleLife{10};
    Lock lock(mutex_);
    while (!lines_.empty() || changed_.WaitUntil(mutex_, Clock::now() + kIdleLife) ||
           !lines_.empty()) {
      if (lines_.empty()) continue;
      const Line line = std::move(lines_.front());
      lines_.pop_front();
      const std::uint64_t untold = lines_.empty() ? dropped_ - std::exchange(told_, dropped_) : 0;
      lock.Unlock();
      Logger().log(line.time, {}, line.level, line.text);
      if (untold != 0) Logger().warn("{} lines were dropped, as the log did not keep up", untold);
      lock.Relock();
      ++written_;
      changed_.NotifyAll();
    }
    has_writer_ = false;
  }

  Mutex mutex_;
  ConditionVariable changed_;
  std::deque<Line> lines_ OBJWIRE_GUARDED_BY(mutex_);
  bool has_writer_ OBJWIRE_GUARDED_BY(mutex_) = false;
  std::uint64_t added_ OBJWIRE_GUARDED_BY(mutex_) = 0;
  std::uint64_t written_ OBJWIRE_GUARDED_BY(mutex_) = 0;
  std::optional<std::uint64_t> stuck_at_ OBJWIRE_GUARDED_BY(mutex_);  // A value of `written_`.
  std::atomic<std::uint64_t> dropped_{0};                             // Changed under the mutex.
  std::uint64_t told_ OBJWIRE_GUARDED_BY(mutex_) = 0;                 // Of those.
};

class StandardErrorSink final : public spdlog::sinks::sink {
 public:
  void log(const spdlog::details::log_msg& message) override {
    spdlog::memory_buf_t line;
    {
      const Lock lock(mutex_);
      formatter_->format(message, line);
    }
    for (std::string_view rest(line.data(), line.size()); !rest.empty();) {
      const ssize_t written = write(STDERR_FILENO, rest.data(), rest.size());
      if (written < 0) return OfThisProcess<LogQueue>().NoteDropped();
      rest.remove_prefix(written);
    }
  }
  void flush() override {}
  void set_pattern(const std::string& pattern) override {
    set_formatter(std::make_unique<spdlog::pattern_formatter>(pattern));
  }
  void set_formatter(std::unique_ptr<spdlog::formatter> formatter) override {
    const Lock lock(mutex_);
    formatter_ = std::move(formatter);
  }

 private:
  Mutex mutex_;
  std::unique_ptr<spdlog::formatter> formatter_ OBJWIRE_GUARDED_BY(mutex_) =
      std::make_unique<spdlog::pattern_formatter>();
};

}  // namespace

void LogInfo(std::string_view message) {
  if (Logger().should_log(spdlog::level::info))
    OfThisProcess<LogQueue>().Add(spdlog::level::info, Printable(message, kLongestLine));
}

void LogWarning(std::string_view message) {
  struct Throttle {
    std::mutex mutex;
    std::chrono::steady_clock::time_point second_ends;
    int in_this_second = 0;
  };
  if (!Logger().should_log(spdlog::level::warn)) return;
  auto& queue = OfThisProcess<LogQueue>();
  auto& [mutex, second_ends, in_this_second] = OfThisProcess<Throttle>();
  const std::lock_guard lock(mutex);
  if (const auto now = std::chrono::steady_clock::now(); now >= second_ends) {
    if (const int left_out = in_this_second - kWarningsPerSecond; left_out > 0)
      queue.Add(spdlog::level::warn, std::to_string(left_out) + " more warnings were left out");
    second_ends = now + std::chrono::seconds(1);
    in_this_second = 0;
  }
  if (++in_this_second <= kWarningsPerSecond)
    queue.Add(spdlog::level::warn, Printable(message, kLongestLine));
}

void LogFlush() { OfThisProcess<LogQueue>().Flush(); }

std::uint64_t LogLinesDropped() { return OfThisProcess<LogQueue>().dropped(); }

std::shared_ptr<spdlog::sinks::sink> LogSinkForStandardError() {
  return std::make_shared<StandardErrorSink>();
}

}  // namespace objwire::io
