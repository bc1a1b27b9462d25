// The commands of `objwire`. Each writes its result to standard output, and throws Error.
#pragma once

#include <string>
#include <vector>

#include "objwire/objwire.h"

namespace objwire::cli {

// All that the command line can say; each command heeds its part.
struct Options {
  Timeout timeout = std::chrono::seconds(30);
  bool json = false;
  std::string name;
  std::string member;  // A selector, property or event.
  std::vector<std::string> words;
  std::string file;
  std::string output;  // A file for the result.
  Delivery delivery = Delivery::kQueue;
  bool proto = false;
  bool python = false;  // The language of stubs, in place of C++.
  std::string cpp_namespace;
  bool oneway = false;
  bool explain = false;
  std::size_t count = 0;  // 0 for no end.
  Timeout interval = std::chrono::seconds(1);
  Timeout delay = std::chrono::seconds(0);
  std::string failure;
  double fraction = 1;
};

struct Command {
  Node& node;
  const Options& options;
  std::stop_source stop;  // Ctrl-C, or the command's own end.

  // For each step that should be over within the timeout.
  CallOptions step() const { return {.timeout = options.timeout, .stop = stop.get_token()}; }
};

// These end by themselves, within one step.
void List(const Command& command);
void Describe(const Command& command);
void Stubs(const Command& command);
void Check(const Command& command);
void Wait(const Command& command);
void Call(const Command& command);
void Get(const Command& command);
void Set(const Command& command);
void Emit(const Command& command);
void Holders(const Command& command);
void Peers(const Command& command);
void Cluster(const Command& command);

// These go on until they are stopped.
void Watch(const Command& command);
void Top(const Command& command);
void Trace(const Command& command);
void Inject(const Command& command);

// A word as an argument: a file such as `@frame.npy`, or else as ReadArgument reads it.
Value ReadWord(std::string_view word, const Type& type);

// The text of a file, or of standard input for "-".
std::string ReadInput(const std::string& path, const std::string& what);

}  // namespace objwire::cli
