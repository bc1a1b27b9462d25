// Reads TOML strictly: every fault is a kMisuse that gives the file, the line and the key.
#pragma once

#include <toml++/toml.h>

#include <algorithm>
#include <set>

#include "objwire/client/cli/program.h"
#include "objwire/client/input/text_file.h"
#include "objwire/runtime/text.h"

namespace objwire::broker {

using Strings = std::vector<std::string>;

// A table whose every key must be asked for, before Finish.
class Section {
 public:
  Section(const std::string& file, const toml::table& table, std::string prefix)
      : file_(file), table_(table), prefix_(std::move(prefix)) {}

  // `read(node)` runs if the key is there; what it throws gains the place.
  template <class Read>
  void With(const std::string& key, Read read) {
    known_.insert(key);
    const toml::node* node = table_.get(key);
    if (node == nullptr) return;
    try {
      read(*node);
    } catch (Error& error) {
      if (error.message().starts_with(Printable(file_) + ":")) throw;
      throw Fault(*node, Printable(prefix_ + key) + ": " + error.message());
    }
  }

  template <class Read>
  void Table(const std::string& key, Read read) {
    With(key, [&](const toml::node& node) { Enter(node, key, read); });
  }
  template <class Read>
  void Enter(const toml::node& node, const std::string& key, Read read) const {
    if (!node.is_table()) throw Error(Code::kMisuse, "it must be a table");
    Section inner(file_, *node.as_table(), prefix_ + key + ".");
    read(inner);
    inner.Finish();
  }

  void Get(const std::string& key, bool& into) {
    With(key, [&](const toml::node& node) { into = Exact<bool>(node, "true or false"); });
  }
  void Get(const std::string& key, std::size_t& into, std::int64_t most = INT64_MAX) {
    With(key, [&](const toml::node& node) {
      const auto number = Exact<std::int64_t>(node, "a whole number");
      if (number < 1 || number > most) {
        throw Error(Code::kMisuse, most == INT64_MAX
                                       ? "it must be at least 1"
                                       : "it must be from 1 to " + std::to_string(most));
      }
      into = number;
    });
  }
  void Get(const std::string& key, std::optional<std::size_t>& into) {
    std::size_t number = 0;
    Get(key, number);
    if (number != 0) into = number;
  }
  void Get(const std::string& key, Timeout& into) {
    With(key, [&](const toml::node& node) {
      into = cli::ParseTime(Exact<std::string>(node, "a time in quotes, such as \"2s\""));
    });
  }
  template <class Convert = std::identity>
  void Get(const std::string& key, std::string& into, Convert convert = {}) {
    With(key,
         [&](const toml::node& node) { into = convert(Exact<std::string>(node, "a string")); });
  }
  template <class Convert = std::identity>
  void Get(const std::string& key, Strings& into, Convert convert = {}) {
    With(key, [&](const toml::node& node) {
      const char* const wanted = "a list of strings, such as [\"a\", \"b\"]";
      if (!node.is_array()) throw Error(Code::kMisuse, std::string("it must be ") + wanted);
      into.clear();
      for (const toml::node& item : *node.as_array())
        into.push_back(convert(Exact<std::string>(item, wanted)));
    });
  }

  Strings Keys() const {
    Strings keys;
    for (const auto& [key, node] : table_) keys.emplace_back(key.str());
    return keys;
  }

  void Finish() const {
    for (const auto& [key, node] : table_) {
      if (known_.contains(std::string(key.str()))) continue;
      std::string choices;
      for (const std::string& known : known_) choices += (choices.empty() ? "" : ", ") + known;
      throw Fault(node, "unknown key " + Printable(prefix_ + std::string(key.str())) +
                            "; the keys here are " + choices);
    }
  }

  Error Fault(const toml::node& node, const std::string& what) const {
    return {Code::kMisuse,
            Printable(file_) + ":" + std::to_string(node.source().begin.line) + ": " + what};
  }

 private:
  template <class T>
  static T Exact(const toml::node& node, const char* wanted) {
    const std::optional<T> value = node.value_exact<T>();
    if (!value) throw Error(Code::kMisuse, std::string("it must be ") + wanted);
    return *value;
  }

  const std::string& file_;
  const toml::table& table_;
  const std::string prefix_;
  std::set<std::string> known_;
};

// `what` is how errors speak of the file.
inline toml::table ParseToml(const std::string& path, const char* what) {
  constexpr std::size_t kLongestFile = std::size_t{4} << 20;
  const std::string text = input::ReadTextFile(path, what, kLongestFile);
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    throw Error(Code::kMisuse, Printable(path) + ":" + std::to_string(error.source().begin.line) +
                                   ": " + Printable(error.description(), 500));
  }
}

// A conversion for Section::Get.
inline auto OneOf(Strings choices) {
  return [choices = std::move(choices)](const std::string& word) {
    if (std::ranges::find(choices, word) != choices.end()) return word;
    std::string all;
    for (const std::string& choice : choices) all += (all.empty() ? "" : ", ") + choice;
    throw Error(Code::kMisuse, "\"" + Printable(word) + "\" is none of " + all);
  };
}

}  // namespace objwire::broker
