// Where the shell's lines come from: a script, or someone at a terminal.
#include <histedit.h>

#include <unistd.h>

#include <algorithm>
#include <clocale>
#include <cstring>
#include <filesystem>
#include <iostream>
#include <sstream>
#include <utility>

#include "objwire/client/cli/interrupts.h"
#include "objwire/client/cli/shell.h"
#include "objwire/client/cli/shell_line.h"
#include "objwire/client/cli/table.h"

namespace objwire::cli {
namespace {

std::filesystem::path HistoryFile() {
  const char* state = std::getenv("XDG_STATE_HOME");
  const char* home = std::getenv("HOME");
  if (state != nullptr && *state == '/') return std::filesystem::path(state) / "objwire/history";
  return home != nullptr ? std::filesystem::path(home) / ".local/state/objwire/history" : "";
}

class Editor {
 public:
  explicit Editor(Shell& shell) : shell_(shell) {
    history(history_, &event_, H_SETSIZE, 1000);
    history(history_, &event_, H_SETUNIQUE, 1);
    history(history_, &event_, H_LOAD, file_.c_str());
    el_set(editor_, EL_CLIENTDATA, this);
    el_set(editor_, EL_EDITOR, "emacs");
    el_set(editor_, EL_SIGNAL, 1);
    el_set(editor_, EL_HIST, history, history_);
    el_set(editor_, EL_PROMPT, +[](EditLine* /*editor*/) { return "objwire> "; });
    el_set(editor_, EL_ADDFN, "complete", "Complete a name or selector", &Editor::Complete);
    el_set(editor_, EL_BIND, "^I", "complete", nullptr);
    el_set(editor_, EL_BIND, "^R", "em-inc-search-prev", nullptr);
    el_set(editor_, EL_BIND, "^W", "ed-delete-prev-word", nullptr);
    el_set(editor_, EL_BIND, "\\e[3~", "ed-delete-next-char", nullptr);
    el_source(editor_, nullptr);
  }
  Editor(const Editor&) = delete;
  Editor& operator=(const Editor&) = delete;
  ~Editor() {
    el_end(editor_);
    history_end(history_);
  }

  // Nothing at the end of input. Ctrl-C gives an empty line.
  std::optional<std::string> ReadLine() {
    int count = 0;
    const char* text = el_gets(editor_, &count);
    if (text == nullptr) {
      const bool interrupted = count < 0 && errno == EINTR;
      std::cout << '\n';
      return interrupted ? std::optional<std::string>("") : std::nullopt;
    }
    std::string line(text, std::strcspn(text, "\n"));
    if (line.empty()) return line;
    std::error_code unsaved;  // A shell with no history is still a shell.
    std::filesystem::create_directories(file_.parent_path(), unsaved);
    history(history_, &event_, H_ENTER, line.c_str());
    history(history_, &event_, H_SAVE, file_.c_str());
    return line;
  }

 private:
  static unsigned char Complete(EditLine* editor, int /*key*/) {
    Editor* self = nullptr;
    el_get(editor, EL_CLIENTDATA, &self);
    const LineInfo* info = el_line(editor);
    const std::string before(info->buffer, info->cursor);
    const std::string partial = before.substr(before.find_last_of(' ') + 1);
    const auto earlier = Try(
        [&] { return ParseShellLine(before.substr(0, before.size() - partial.size()) + " _"); });
    if (!earlier.ok()) return CC_ERROR;
    const std::vector<std::string>& words = earlier.value().words;
    std::vector<std::string> found =
        self->shell_.Candidates({words.begin(), words.end() - (words.empty() ? 0 : 1)});
    std::erase_if(found,
                  [&partial](const std::string& word) { return !word.starts_with(partial); });
    if (found.empty()) return CC_ERROR;
    std::ranges::sort(found);
    const std::string common(found.front().begin(),
                             std::ranges::mismatch(found.front(), found.back()).in1);
    if (found.size() == 1 || common.size() > partial.size()) {
      el_insertstr(editor,
                   (common.substr(partial.size()) + (found.size() == 1 ? " " : "")).c_str());
      return CC_REFRESH;
    }
    std::cout << '\n';
    int columns = 0;
    if (el_get(editor, EL_GETTC, "co", &columns, nullptr) != 0) columns = 80;
    std::size_t used = 0;
    for (const std::string& word : found) {
      if (used > 0 && std::cmp_greater(used + word.size() + 2, columns)) {
        std::cout << '\n';
        used = 0;
      }
      std::cout << word << "  ";
      used += word.size() + 2;
    }
    std::cout << '\n' << std::flush;
    return CC_REDISPLAY;
  }

  Shell& shell_;
  const std::filesystem::path file_ = HistoryFile();
  EditLine* const editor_ = el_init("objwire", stdin, stdout, stderr);
  History* const history_ = history_init();
  HistEvent event_{};
};

void RunScript(Shell& shell, const Command& command) {
  const std::string path = command.options.file.empty() ? "-" : command.options.file;
  std::istringstream lines(ReadInput(path, "the script"));
  int number = 1;
  for (std::string line; std::getline(lines, line); ++number) {
    const CallScope step(command.step());
    const Result<bool> more = Try([&] { return shell.Run(line); });
    if (!more.ok())
      throw Error(more.error())
          .Within((path == "-" ? "line " : Printable(path) + ":") + std::to_string(number));
    if (!more.value()) return;
  }
}

}  // namespace

void RunShell(const Command& command) {
  Shell shell(command.node);
  if (!command.options.file.empty() || isatty(STDIN_FILENO) == 0) return RunScript(shell, command);
  std::setlocale(LC_CTYPE, "");
  std::cout << "`help` shows what you can type, and Tab completes it.\n";
  for (Editor editor(shell); const std::optional<std::string> line = editor.ReadLine();
       NextInterrupt()) {
    const CallScope step({.timeout = command.options.timeout, .stop = NextInterrupt().get_token()});
    const Result<bool> more = Try([&] { return shell.Run(*line); });
    if (!more.ok()) std::cout << Styled("31", Printable(more.error().message(), 10000)) << '\n';
    if (Terminated() || (more.ok() && !more.value())) return;
  }
}

}  // namespace objwire::cli
