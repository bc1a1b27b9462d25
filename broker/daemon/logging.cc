#include "objwire/broker/daemon/logging.h"

#include <spdlog/pattern_formatter.h>
#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

#include "objwire/client/io/log.h"

namespace objwire::broker {
namespace {

class QuotedMessage final : public spdlog::custom_flag_formatter {
 public:
  void format(const spdlog::details::log_msg& message, const std::tm& /*time*/,
              spdlog::memory_buf_t& out) override {
    const std::string quoted =
        nlohmann::json(std::string(message.payload.begin(), message.payload.end()))
            .dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
    out.append(quoted.data(), quoted.data() + quoted.size());
  }
  std::unique_ptr<custom_flag_formatter> clone() const override {
    return std::make_unique<QuotedMessage>();
  }
};

}  // namespace

void SetUpLog(const Config& config) {
  static const auto logger = [] {
    auto made = std::make_shared<spdlog::logger>("objwire", io::LogSinkForStandardError());
    spdlog::register_logger(made);
    return made;
  }();
  auto formatter = std::make_unique<spdlog::pattern_formatter>(spdlog::pattern_time_type::utc);
  formatter->add_flag<QuotedMessage>('*').set_pattern(
      config.log_format == "json" ? R"({"time":"%Y-%m-%dT%T.%eZ","level":"%l","message":%*})"
                                  : "%Y-%m-%dT%T.%eZ %l: %v");
  logger->set_formatter(std::move(formatter));
  logger->set_level(spdlog::level::from_str(config.log_level));
}

}  // namespace objwire::broker
