// Publishes one stage in three versions: `old`, `new`, which its callers can still use, and
// `broken`.
#include <objwire/objwire.h>

#include <complex>
#include <iostream>
#include <map>

namespace {

using std::string;
using namespace std::chrono_literals;

enum class Unnamed : std::uint8_t { kFirst };
struct Probe {};
struct Tree {
  std::vector<Tree> children;
  std::optional<string> label;
};
OBJWIRE_STRUCT(Tree, children, label)
struct Jam {
  string axis;
  double position = 0;
};
OBJWIRE_EXCEPTION(Jam, axis, position)
enum class Access : std::uint8_t { kRead = 1, kWrite = 2 };
OBJWIRE_FLAGS(Access, kRead, kWrite)

namespace before {
enum class Mode : std::uint8_t { kIdle, kHome };
OBJWIRE_ENUM(Mode, kIdle, kHome)
struct Move {
  int speed = 0;
  Mode mode{};
};
OBJWIRE_STRUCT(Move, speed, mode)
}  // namespace before

namespace after {
enum class Mode : std::uint8_t { kFire, kHome, kRest };
OBJWIRE_ENUM(Mode, kFire, kHome, OBJWIRE_ALIAS(kRest, "kIdle"))
struct Move {
  Mode mode{};
  string axis = "x";
  std::int64_t velocity = 0;
};
OBJWIRE_STRUCT(Move, mode, axis, OBJWIRE_ALIAS(velocity, "speed"))
}  // namespace after

namespace broken {
struct Move {
  int laser_watts = 0;
  before::Mode mode{};
};
OBJWIRE_STRUCT(Move, laser_watts, mode)
}  // namespace broken

template <class T>
constexpr auto kEcho = [](T value) { return value; };
template <class T>
constexpr auto kShow = [](const T& value) { return objwire::Value::From(value); };

objwire::Class DefineCommon() {
  using Mixed = std::tuple<std::map<string, std::array<float, 2>>, objwire::Bytes, Unnamed>;
  using Command = std::variant<std::monostate, int, string, Tree>;
  objwire::Define<Probe>("Probe");
  return objwire::Define("Common")
      .Method("tree:", kEcho<Tree>, {"tree"})
      .Method("mixed:", kEcho<Mixed>)
      .Method("wait:", kEcho<std::chrono::milliseconds>, {"time"})
      .Method("at:", kEcho<std::chrono::system_clock::time_point>, {"when"})
      .Method("probe", [] { return std::make_shared<Probe>(); })
      .Method("each:",
              [](const std::function<bool(int, string)>& callback) { return callback(1, "a"); })
      .Method("expose:", kEcho<std::chrono::duration<double>>)
      .Method("gain:", kEcho<std::complex<float>>)
      .Method("run:", kEcho<Command>)
      .Method("grant:", kEcho<Access>)
      .Method("frames:", kEcho<objwire::Stream<objwire::Array<std::uint16_t>>>)
      .Method("jam", [] { throw Jam{"z", 1.5}; })
      .Method("scan:step:settle:",
              [](int to, double step, std::chrono::milliseconds settle) {
                return std::tuple(to, step, settle);
              },
              {"to", "step", "settle"})
      .Defaults(0.5, 20ms)
      .Doc("Scans.\nThen settles. \\");
}

}  // namespace

int main() {
  const objwire::Class common = DefineCommon();
  const std::pair<const char*, objwire::Class> versions[] = {
      {"old", objwire::Define("Stage", common)
                  .Method("move:", kShow<before::Move>, {"move"})
                  .Method("goX:y:", [](int x, int y) { return x - y; }, {"x", "y"})
                  .Method("home", [] {})
                  .Method("mode", [] { return before::Mode::kHome; })
                  .Property<int>("level")
                  .Event<before::Move>("moved")},
      {"new",
       objwire::Define("NewStage", common)
           .Method("move:", kShow<after::Move>, {"move"})
           .Method("goX:y:z:", [](double x, int y, int z) { return static_cast<int>(x) - y - z; },
                   {"x", "y", "z"})
           .Defaults(0)
           .Method("home", [] { return true; })
           .Method("mode", [] { return before::Mode::kHome; })
           .Property<int>("level")
           .Event<before::Move>("moved")},
      {"broken", objwire::Define("BrokenStage", common)
                     .Method("move:", kShow<broken::Move>, {"move"})
                     .Method("goX:y:", [](int y, std::int8_t x) { return x - y; }, {"y", "x"})
                     .Method("mode", [] { return after::Mode::kFire; })
                     .Property<int>("level", {.readonly = true})}};
  auto node = objwire::Node::Connect();
  std::vector<objwire::Handle> publications;
  for (const auto& [name, cls] : versions)
    publications.push_back(node.Publish(name, cls.Send<objwire::Ref, "new">()));
  std::cout << "ready\n" << std::flush;
  objwire::WaitForTermination();
}
