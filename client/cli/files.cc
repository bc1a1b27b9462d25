#include "objwire/client/cli/files.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <format>
#include <iostream>

#include "objwire/client/cli/json.h"
#include "objwire/client/cli/npy.h"
#include "objwire/client/input/fitting.h"

namespace objwire::cli {
namespace {

constexpr std::size_t kChunkBytes = std::size_t{256} << 10;
constexpr std::size_t kLargestMessage = std::size_t{1} << 30;

using File = std::shared_ptr<std::FILE>;

Error FileFailure(const char* verb, const std::string& path) {
  return {Code::kMisuse, std::format("cannot {} {}: {}", verb, Printable(path, 1000),
                                     std::generic_category().message(errno))};
}

// A line on standard error, if that is a terminal and the work takes a while.
class Progress {
 public:
  explicit Progress(std::size_t total = 0) : total_(total) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() {
    if (shown_at_ == began_) return;
    Show();
    std::cerr << '\n';
  }

  void Add(std::size_t bytes) {
    done_ += bytes;
    if (on_terminal_ && Clock::now() - shown_at_ >= std::chrono::milliseconds(100)) Show();
  }

 private:
  void Show() {
    constexpr std::size_t kWidth = 30;
    shown_at_ = Clock::now();
    const double megabytes = static_cast<double>(done_) / 1e6;
    const std::size_t filled = total_ != 0 ? std::min(kWidth, kWidth * done_ / total_) : 0;
    std::cerr << '\r' +
                     (total_ != 0 ? std::format("[{:{}}] ", std::string(filled, '='), kWidth)
                                  : "") +
                     std::format(
                         "{:.1f} MB, {:.1f} MB/s\033[K", megabytes,
                         megabytes / std::chrono::duration<double>(shown_at_ - began_).count());
  }

  const std::size_t total_;
  const bool on_terminal_ = isatty(STDERR_FILENO) != 0;
  const Clock::time_point began_ = Clock::now();
  Clock::time_point shown_at_ = began_;
  std::size_t done_ = 0;
};

struct InputFile {
  explicit InputFile(std::string name) : path(std::move(name)) {
    std::FILE* const opened = std::fopen(path == "-" ? "/dev/stdin" : path.c_str(), "rbe");
    if (opened == nullptr) throw FileFailure("read", path);
    file.reset(opened, std::fclose);
    struct stat status{};
    if (fstat(fileno(opened), &status) == 0 && S_ISREG(status.st_mode)) size = status.st_size;
    if (!S_ISDIR(status.st_mode)) return;
    errno = EISDIR;
    throw FileFailure("read", path);
  }

  // Reads what there is into `chunk`, so that a slow pipe is passed on as it comes. False at the
  // end.
  bool Read(Bytes& chunk) const {
    chunk.resize(kChunkBytes);
    ssize_t got = 0;
    while ((got = read(fileno(file.get()), chunk.data(), chunk.size())) < 0) {
      if (errno != EINTR) throw FileFailure("read", path);
    }
    chunk.resize(got);
    return got != 0;
  }

  Bytes ReadAll() const {
    Bytes all;
    all.reserve(std::min(size, kLargestMessage));
    for (Bytes chunk; Read(chunk); all.append_range(chunk)) {
      if (std::max(size, all.size()) > kLargestMessage)
        throw Error(Code::kTooLarge,
                    Printable(path) + " is too large for one message; send it as a stream");
    }
    return all;
  }

  std::string path;
  File file;
  std::size_t size = 0;  // If it is known.
};

Value ChunksOf(const InputFile& input) {
  return Value::From(MakeStream<Bytes>([input](const StreamWriter<Bytes>& out) {
    Progress progress(input.size);
    for (Bytes chunk; input.Read(chunk); progress.Add(chunk.size())) out.Write(chunk);
  }));
}

// `item` must outlive the stream's reading.
Value LinesOf(const InputFile& input, const Type& item) {
  return Value::From(MakeStream<Value>([input, &item](const StreamWriter<Value>& out) {
    std::string line;
    std::size_t number = 0;
    const auto write_line = [&] {
      ++number;
      if (line.find_first_not_of(" \t\r") != std::string::npos) {
        const Result<Value> value = Try([&] { return FitArgument(ReadJson(line), item); });
        if (!value.ok())
          throw Error(value.error()).Within(std::format("{}:{}", Printable(input.path), number));
        out.Write(value.value());
      }
      line.clear();
    };
    for (Bytes chunk; input.Read(chunk);) {
      for (const std::uint8_t byte : chunk)
        byte == '\n' ? write_line() : line.push_back(static_cast<char>(byte));
      if (line.size() > kLargestMessage)
        throw Error(Code::kTooLarge, Printable(input.path) + " has a line of over 1 GiB");
    }
    write_line();
  }));
}

Value ArrayIn(const InputFile& input) {
  const Bytes content = input.ReadAll();
  const Result<AnyArray> array =
      Try([&] { return ReadNpy({reinterpret_cast<const char*>(content.data()), content.size()}); });
  if (!array.ok()) throw Error(array.error()).Within(Printable(input.path));
  return array.value();
}

// Writes beside a regular file, and takes its place at the end.
class OutputFile {
 public:
  explicit OutputFile(const std::string& path) : path_(path == "-" ? "/dev/stdout" : path) {
    std::error_code unused;
    const std::filesystem::file_status status = std::filesystem::symlink_status(path_, unused);
    if (!exists(status) || is_regular_file(status))
      partial_ = path_ + ".partial-" + std::to_string(getpid());
    file_ = path == "-" ? stdout
                        : std::fopen(partial_.empty() ? path_.c_str() : partial_.c_str(),
                                     partial_.empty() ? "wbe" : "wbxe");
    if (file_ == nullptr) throw FileFailure("write", path_);
    if (is_regular_file(status))
      std::filesystem::permissions(partial_, status.permissions(), unused);
  }
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile() {
    if (file_ != stdout) std::fclose(file_);
    if (!partial_.empty()) unlink(partial_.c_str());
  }

  void Add(std::string_view bytes) {
    if (!bytes.empty() && std::fwrite(bytes.data(), 1, bytes.size(), file_) != bytes.size())
      throw FileFailure("write", path_).With(Ran::kMaybe);
    progress_.Add(bytes.size());
  }

  void Rewind() {
    if (std::fseek(file_, 0, SEEK_SET) != 0) throw FileFailure("rewind", path_).With(Ran::kMaybe);
  }

  void Finish() {
    if (std::fflush(file_) != 0 ||
        (!partial_.empty() && std::rename(partial_.c_str(), path_.c_str()) != 0))
      throw FileFailure("write", path_).With(Ran::kMaybe);
    partial_.clear();
  }

 private:
  const std::string path_;
  std::string partial_;
  std::FILE* file_;
  Progress progress_;
};

Error CannotSave(const std::string& reason) {
  return {Code::kBadArguments, "--output " + reason, Ran::kMaybe};
}

std::string_view BytesOf(const Value& value) {
  if (const auto* array = value.If<AnyArray>()) return array->bytes();
  const auto* bytes = value.If<Bytes>();
  if (bytes == nullptr)
    throw CannotSave("saves bytes and arrays, but got the value " + ToString(value));
  return {reinterpret_cast<const char*>(bytes->data()), bytes->size()};
}

// With `as_npy`, arrays become one array that has a further dimension.
void SaveItems(const Stream<Value>& items, bool as_npy, OutputFile& file) {
  std::optional<AnyArray> first;
  std::size_t count = 0;
  for (const Value& item : items) {
    const auto* array = as_npy ? item.If<AnyArray>() : nullptr;
    if (count++ == 0 && array != nullptr) file.Add(NpyHeader(first.emplace(*array), 0));
    if (first ? array == nullptr || ToString(*array) != ToString(*first) : array != nullptr) {
      throw CannotSave(
          std::format("needs arrays of one dtype and shape for a .npy file, but item {} is {}",
                      count, ToString(item)));
    }
    file.Add(BytesOf(item));
  }
  if (as_npy && count == 0) return file.Add(NpyHeader(AnyArray()));
  if (!first) return;
  file.Rewind();
  file.Add(NpyHeader(*first, count));
}

}  // namespace

std::optional<Value> ReadFileArgument(std::string_view word, const Type& declared) {
  const Type& type = input::Unwrapped(declared);
  const auto after = [&word](std::string_view prefix) {
    return word.starts_with(prefix)
               ? std::optional(InputFile(std::string(word.substr(prefix.size()))))
               : std::nullopt;
  };
  if (!word.starts_with('@') || type.kind == Kind::kString || type.kind == Kind::kSelector)
    return std::nullopt;
  if (const auto file = after("@bytes:")) return file->ReadAll();
  if (const auto file = after("@stream:")) return ChunksOf(*file);
  if (const auto file = after("@lines:")) return LinesOf(*file, TypeOf<Value>());
  // Anything else is text to a parameter with no type.
  if (type.kind == Kind::kValue && !word.ends_with(".npy")) return std::nullopt;
  const InputFile file{std::string(word.substr(1))};
  if (type.kind == Kind::kBytes) return file.ReadAll();
  if (type.kind != Kind::kStream) return ArrayIn(file);
  return type.item().kind == Kind::kBytes ? ChunksOf(file) : LinesOf(file, type.item());
}

void SaveResult(const std::function<Value()>& get, const std::string& path) {
  OutputFile file(path);
  const bool as_npy = path.ends_with(".npy");
  if (const Value result = get(); result.If<AnyStream>() != nullptr) {
    SaveItems(result.As<Stream<Value>>(), as_npy, file);
  } else {
    if (const auto* array = result.If<AnyArray>(); array != nullptr && as_npy)
      file.Add(NpyHeader(*array));
    file.Add(BytesOf(result));
  }
  file.Finish();
}

}  // namespace objwire::cli
