#include "objwire/tests/support/process.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <system_error>
#include <utility>

namespace objwire::testing {
namespace {

void Require(bool succeeded, const char* what) {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), what);
}

void AppendPointers(const std::vector<std::string>& strings, std::vector<char*>& pointers) {
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
}

std::string ReadToEnd(int file) {
  std::string text;
  std::array<char, 65536> chunk{};
  for (ssize_t size = 0; (size = read(file, chunk.data(), chunk.size())) > 0;)
    text.append(chunk.data(), size);
  return text;
}

}  // namespace

TemporaryFolder::TemporaryFolder(const std::string& parent) : path_(parent + "/objwire-XXXXXX") {
  Require(mkdtemp(path_.data()) != nullptr, "mkdtemp");
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string TemporaryFolder::Write(const std::string& name, const std::string& content) const {
  std::ofstream(Path(name), std::ios::binary) << content;
  return Path(name);
}

std::string ReadFile(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

Process::Process(const std::vector<std::string>& command,
                 const std::vector<std::string>& environment, bool capture_errors) {
  std::vector<char*> arguments;
  AppendPointers(command, arguments);
  arguments.push_back(nullptr);
  std::vector<char*> variables;  // The first entry for a name is the one that counts.
  AppendPointers(environment, variables);
  for (char** entry = environ; *entry != nullptr; ++entry) variables.push_back(*entry);
  variables.push_back(nullptr);

  std::array<int, 2> pipe_ends{};
  Require(pipe2(pipe_ends.data(), O_CLOEXEC) == 0, "pipe");
  if (capture_errors) err_ = memfd_create("errors", MFD_CLOEXEC);
  id_ = fork();
  Require(id_ >= 0, "fork");
  if (id_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(pipe_ends[1], STDOUT_FILENO);
    if (capture_errors) dup2(err_, STDERR_FILENO);
    execvpe(arguments[0], arguments.data(), variables.data());
    _exit(127);
  }
  close(pipe_ends[1]);
  out_ = pipe_ends[0];
}

Process::~Process() {
  if (id_ > 0) {
    Signal(SIGKILL);
    waitpid(id_, nullptr, 0);
  }
  close(out_);
  if (err_ >= 0) close(err_);
}

std::string Process::ReadLine() const {
  std::string line;
  for (char next = 0; read(out_, &next, 1) == 1; line += next) {
    if (next == '\n') return line;
  }
  throw std::runtime_error("a child process ended before it printed a line");
}

std::string Process::ReadAddress() const {
  const std::string line = ReadLine();
  return line.substr(line.rfind(' ') + 1);
}

void Process::Signal(int signal) const {
  if (id_ > 0) kill(id_, signal);
}

void Process::Suspend() const {
  Signal(SIGSTOP);
  waitpid(id_, nullptr, WUNTRACED);
}

Outcome Process::Wait() {
  Outcome outcome{.out = ReadToEnd(out_)};
  int status = 0;
  Require(waitpid(std::exchange(id_, -1), &status, 0) > 0, "waitpid");
  outcome.status = WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
  if (err_ >= 0 && lseek(err_, 0, SEEK_SET) == 0) outcome.err = ReadToEnd(err_);
  return outcome;
}

}  // namespace objwire::testing
