// Child processes and scratch folders, for tests and benchmarks.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace objwire::testing {

// Under /tmp by default, since the path of a Unix socket must be short. Removed with all that is in
// it.
class TemporaryFolder {
 public:
  explicit TemporaryFolder(const std::string& parent = "/tmp");
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  std::string Path(const std::string& name = "") const { return path_ + "/" + name; }
  // Returns the path of the new file.
  std::string Write(const std::string& name, const std::string& content) const;

 private:
  std::string path_;
};

std::string ReadFile(const std::string& path);

struct Outcome {
  int status = 0;  // The exit status, or minus the signal.
  std::string out;
  std::string err;
};

// Killed when this is destroyed, or when the thread that started it ends.
class Process {
 public:
  // `environment` holds NAME=VALUE entries that are added to this process's own. Standard error is
  // this process's own unless it is captured.
  explicit Process(const std::vector<std::string>& command,
                   const std::vector<std::string>& environment = {}, bool capture_errors = false);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  pid_t id() const { return id_; }
  // The next line of standard output. Throws if there is none.
  std::string ReadLine() const;
  // The address in the next line, which is a broker's "listening on ADDRESS".
  std::string ReadAddress() const;
  void Signal(int signal) const;
  // Returns once it is stopped.
  void Suspend() const;
  // Waits for the end, and returns the output that is still unread.
  Outcome Wait();

 private:
  pid_t id_ = -1;
  int out_ = -1;
  int err_ = -1;
};

}  // namespace objwire::testing
