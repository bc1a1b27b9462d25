// Reads objwired's config file, and the files that it names; docs/broker.md describes it. Every
// fault is a kMisuse that gives the file, the line and the key.
#pragma once

#include "objwire/broker/settings.h"

namespace objwire::broker {

struct Config {
  Settings settings;
  std::string log_level = "info";
  std::string log_format = "text";
  std::string metrics;  // "host:port", or empty for none.
};

// Paths in a file are relative to that file.
Config ReadConfig(const std::string& path);
}  // namespace objwire::broker
