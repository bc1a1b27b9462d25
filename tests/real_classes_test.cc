// What unmodified C++ classes really have: their own types, out-parameters, defaults and
// exceptions.
#include <objwire/eigen.h>
#include <objwire/json.h>

#include <complex>
#include <filesystem>
#include <numeric>
#include <set>
#include <system_error>

#include "objwire/client/io/thread.h"
#include "objwire/tests/support/network.h"

namespace objwire::testing {
namespace {

std::atomic<int> conversions_on_io_threads;

class Serial {
 public:
  Serial() = default;
  explicit Serial(int number) : number_(number) {}
  int number() const { return number_; }
  auto operator<=>(const Serial&) const = default;

 private:
  int number_ = 0;
};

struct Digits {
  std::string text;
  bool operator==(const Digits&) const = default;
};

class Metres {
 public:
  explicit Metres(double length) : length(length) {}
  double length;
};

struct Slice {
  const char* data = nullptr;
  std::size_t size = 0;
};

enum class Verdict : std::uint8_t { kFine, kJammed = 7 };

}  // namespace
}  // namespace objwire::testing

template <>
struct objwire::Conversion<objwire::testing::Serial> {
  static void NoteThread() {
    if (io::Thread::Current().doing_io_for != nullptr) ++testing::conversions_on_io_threads;
  }
  static std::string ToWire(const testing::Serial& serial) {
    NoteThread();
    if (serial.number() < 0) throw std::range_error("no serial is negative");
    return "S" + std::to_string(serial.number());
  }
  static testing::Serial FromWire(const std::string& text) {
    NoteThread();
    if (!text.starts_with('S')) throw std::invalid_argument("a serial starts with S");
    return testing::Serial(std::stoi(text.substr(1)));
  }
};

template <>
struct objwire::Conversion<objwire::testing::Digits> {
  static std::vector<int> ToWire(const testing::Digits& digits) {
    return {digits.text.begin(), digits.text.end()};
  }
  static testing::Digits FromWire(const std::vector<int>& codes) {
    return {{codes.begin(), codes.end()}};
  }
};

template <>
struct objwire::Conversion<objwire::testing::Metres> {
  static double ToWire(testing::Metres metres) { return metres.length; }
  static testing::Metres FromWire(double length) { return testing::Metres(length); }
};

template <>
struct objwire::Conversion<objwire::testing::Slice> {
  static constexpr bool kIsView = true;
  static std::string_view ToWire(testing::Slice slice) { return {slice.data, slice.size}; }
  static testing::Slice FromWire(const std::string& text) { return {text.data(), text.size()}; }
};

OBJWIRE_STATUS(objwire::testing::Verdict, status == objwire::testing::Verdict::kFine, "jammed",
               status)

namespace objwire::testing {
namespace {

using std::string;
using std::vector;
using ::testing::ElementsAre;

using RealClasses = Network;
INSTANTIATE_TEST_SUITE_P(On, RealClasses, ::testing::Values(Route::kDirect, Route::kRelayed),
                         ::testing::PrintToStringParamName());

template <class T>
Class Echo() {
  return FreshClass()
      .Method("echo:", [](const T& value) { return value; })
      .Method("box:", [](const T& value) { return Value::From(value); });
}

// Typed and as a Value, remote and local.
template <class T>
void ExpectEchoes(const Network::Pair& pair, const T& value) {
  for (const Ref& object : {pair.proxy, pair.object}) {
    EXPECT_TRUE((object.Send<T, "echo:">(value) == value));
    EXPECT_TRUE((object.SendAsync<T, "echo:">(value).Get() == value));
    EXPECT_TRUE((object.Send<T, "box:">(value) == value));
    EXPECT_EQ(object.Perform("echo:", vector<Value>(1, Value::From(value))), Value::From(value));
  }
}

struct Start {
  bool operator==(const Start&) const = default;
};
OBJWIRE_STRUCT(Start)
struct Stop {
  bool operator==(const Stop&) const = default;
};
OBJWIRE_STRUCT(Stop)

template <class T, int N>
struct Fixed {
  T items[N]{};
  bool operator==(const Fixed&) const = default;
};
template <class T, int N>
OBJWIRE_STRUCT((Fixed<T, N>), items)

struct Everything {
  std::complex<float> gain;
  std::filesystem::path file;
  char name[8]{};
  double matrix[2][2]{};
  Fixed<string, 2> words;
  vector<std::variant<std::monostate, int, std::int64_t, Start, Stop, string, Bytes>> commands;
  Serial serial;
  Digits digits;
  std::map<Serial, std::optional<Digits>> by_serial;
  vector<Digits> all;
  bool operator==(const Everything&) const = default;
};
OBJWIRE_STRUCT(Everything, gain, file, name, matrix, words, commands, serial, digits, by_serial,
               all)

TEST_P(RealClasses, StandardAndConvertedTypesComeBackTheSame) {
  const Pair pair = Serve(Echo<Everything>());
  ExpectEchoes(pair, Everything());
  ExpectEchoes(pair,
               Everything{{1.5F, -2},
                          "/tmp/ü",
                          "stage",
                          {{1, 2}, {3, 4}},
                          {{"a", "b"}},
                          {{}, 1, std::int64_t{1}, Start(), Stop(), "text", Bytes(100'000, 7)},
                          Serial(5),
                          {"42"},
                          {{Serial(1), Digits{"7"}}, {Serial(2), std::nullopt}},
                          {{"1"}, {""}}});
  EXPECT_ERROR(kBadArguments, "holds 7 bytes",
               pair.proxy.Perform("echo:", {Value::Map{{"name", "12345678"}}}));
  EXPECT_EQ(ToString(TypeOf<Fixed<string, 2>>()), "Fixed<string, 2>");
}

TEST_P(RealClasses, VariantIsNeverGuessed) {
  using Command = std::variant<int, std::int64_t, Start, Stop, string>;
  const Pair pair =
      Serve(FreshClass().Method("which:", [](const Command& command) { return command.index(); }));
  const auto which = [&](const auto& given) { return pair.proxy.Send<int, "which:">(given); };
  EXPECT_EQ(which(Stop()), 3);
  EXPECT_EQ(which("text"), 4);
  EXPECT_EQ(which(std::variant<Stop, Start>(Stop())), 3);
  EXPECT_EQ(which(Value(Value::Map{{"int64", 1}})), 1);
  EXPECT_ERROR(kBadArguments, "could be either", which(Value(1)));
  EXPECT_ERROR(kBadArguments, "could be either", which(Value(Value::Map())));
  EXPECT_ERROR(kBadArguments, "has no Fixed", which(std::variant<Fixed<int, 1>, Start>()));
}

namespace pump {
struct Stop {};
OBJWIRE_STRUCT(Stop)
}  // namespace pump

// As `objwire stubs` names it.
struct Fixed_int_1 {  // NOLINT(readability-identifier-naming)
  int items[1]{};
};
OBJWIRE_STRUCT(Fixed_int_1, items)

TEST_P(RealClasses, AlternativesThatLookAlikeNeverGoByTheirPlaces) {
  using std::chrono::milliseconds;
  using std::chrono::seconds;
  using Own = std::variant<Stop, pump::Stop, milliseconds, seconds, Fixed<int, 1>>;
  using Other = std::variant<pump::Stop, Stop, seconds, milliseconds, Fixed_int_1>;
  const Pair pair =
      Serve(FreshClass().Method("which:", [](const Own& own) { return own.index(); }));
  for (const Ref& object : {pair.proxy, pair.object}) {
    EXPECT_EQ((object.Send<int, "which:">(Other(pump::Stop()))), 1);
    EXPECT_EQ((object.Send<int, "which:">(Other(2s))), 3);
    EXPECT_EQ((object.Send<int, "which:">(Other(Fixed_int_1()))), 4);
  }
}

TEST_P(RealClasses, ConversionThatThrowsFailsThatCallAlone) {
  const Pair pair =
      Serve(FreshClass()
                .Method("next:", [](Serial serial) { return Serial(serial.number() - 1); })
                .Method("text", [] { return "X"; }));
  const Result<Serial> refused = pair.proxy.TrySend<Serial, "next:">("X");
  EXPECT_TRUE(Failed(refused, Code::kBadArguments, "converting to Serial: a serial starts with S"));
  EXPECT_FALSE(refused.error().may_have_run());
  EXPECT_ERROR(kBadArguments, "negative", pair.proxy.Send<Serial, "next:">(Serial(-1)));
  EXPECT_ERROR(kBadArguments, "negative", pair.proxy.Send<Serial, "next:">(Serial(0)));
  EXPECT_ERROR(kBadArguments, "starts with S", pair.proxy.Send<Serial, "text">());
  EXPECT_ERROR(kBadArguments, "starts with S", pair.proxy.SendAsync<Serial, "text">().Get());
  for (int n = 1; n < 500; ++n) {
    ASSERT_EQ((pair.proxy.Send<Serial, "next:">(Serial(n))), Serial(n - 1));
    ASSERT_EQ((pair.proxy.SendAsync<Serial, "next:">(Serial(n)).Get()), Serial(n - 1));
  }
  EXPECT_EQ(conversions_on_io_threads, 0);
}

TEST_P(RealClasses, ViewsAndTypesWithNoDefaultAreWholeParameters) {
  const Pair pair = Serve(
      FreshClass()
          .Method("tail:", [](const Slice& slice) { return Slice{slice.data + 1, slice.size - 1}; })
          .Method("twice:", [](Metres metres) { return Metres(2 * metres.length); })
          .Method("sum:",
                  [](std::span<const double> all) {
                    return std::accumulate(all.begin(), all.end(), 0.0);
                  })
          .Method("first:", [](std::span<const std::uint8_t> bytes) { return bytes.first(1); })
          .Method("negate:", [](std::span<int, 2> both) { both[0] = -both[0]; }));
  const vector<double> many(100'000, 0.5);
  for (const Ref& object : {pair.proxy, pair.object}) {
    EXPECT_EQ((object.Send<string, "tail:">(string(100, 'x'))), string(99, 'x'));
    EXPECT_EQ((object.Send<string, "tail:">(Slice{"abc", 3})), "bc");
    EXPECT_EQ((object.Send<double, "twice:">(Metres(2))), 4);
    EXPECT_EQ((object.Send<double, "sum:">(std::span(many))), 50'000);
    EXPECT_EQ((object.Send<Bytes, "first:">(Bytes{3, 4})), Bytes{3});
    EXPECT_THAT((object.Send<vector<int>, "negate:">(vector{1, 2})), ElementsAre(-1, 2));
    EXPECT_ERROR(kBadArguments, "a type that owns it", object.Send<Slice, "tail:">("abc"));
  }
}

TEST_P(RealClasses, EigenTravelsAsAnArray) {
  const Pair pair = Serve(FreshClass()
                              .Method("row:",
                                      [](const Eigen::Ref<const Eigen::MatrixXd>& matrix) {
                                        return Eigen::RowVectorXd(matrix.row(0));
                                      })
                              .Method("transpose:", [](const Eigen::Array22f& square) {
                                return Eigen::Array22f(square.transpose());
                              }));
  const Eigen::MatrixXd matrix{{1, 2, 3}, {4, 5, 6}};
  EXPECT_THAT((pair.proxy.Send<Array<double>, "row:">(matrix).ToVector()), ElementsAre(1, 2, 3));
  EXPECT_EQ((pair.proxy.Send<Eigen::Vector3d, "row:">(vector<vector<double>>{{7, 8, 9}})),
            Eigen::Vector3d(7, 8, 9));
  EXPECT_THAT(
      (pair.proxy.Send<Array<float>, "transpose:">(Eigen::Matrix2f{{1, 2}, {3, 4}}).ToVector()),
      ElementsAre(1, 3, 2, 4));
  EXPECT_ERROR(kBadArguments, "float32[3, 3] does not fit 2 by 2",
               pair.proxy.Send<void, "transpose:">(Array<float>({3, 3})));
}

TEST_P(RealClasses, JsonTravelsAsAValue) {
  const Pair pair = Serve(Echo<nlohmann::ordered_json>());
  ExpectEchoes(pair, nlohmann::ordered_json::parse(
                         R"({"z": [1, -2.5, null, 18446744073709551615], "a": {"b": true}})"));
  ExpectEchoes(pair, nlohmann::ordered_json("text"));
  EXPECT_ERROR(kBadArguments, "JSON cannot hold the duration 2s",
               pair.proxy.Perform("echo:", {2s}));
}

struct Probe {
  int Depth() const { return 3; }
};

struct Stage {
  string Move(double to, float speed, const string& axis) {
    return ToString(Value(to * speed)) + axis;
  }
  bool Find(const string& key, int* number, string& text) const {
    *number = 5;
    text = key + "!";
    return true;
  }
  Verdict Read(bool jam, vector<int>* into) const {
    return into->push_back(1), jam ? Verdict::kJammed : Verdict::kFine;
  }
  int Scale(int value) { return 2 * value; }
  int Scale(int value) const { return 3 * value; }
  string Scale(const string& text) noexcept { return text + text; }
  std::unique_ptr<Probe> NewProbe() const { return std::make_unique<Probe>(); }
  string Load() const { return "loaded"; }
};

const Class kProbe = Define<Probe>("RealProbe").Method("depth", &Probe::Depth);
const Class kStage = Define<Stage>("RealStage")
                         .Method("move:speed:axis:", &Stage::Move, {"to", "speed", "axis"})
                         .Defaults(0.5, "x")
                         .Method("go", &Stage::Move)
                         .Defaults(1, 0.1, "y")
                         .Method("find:", &Stage::Find)
                         .Method("read:", &Stage::Read)
                         .Method("read:into:", &Stage::Read)
                         .Method("scale:", Overload<int>(&Stage::Scale))
                         .Method<Overload<const string&>(&Stage::Scale)>("repeat:")
                         .Method("newProbe", &Stage::NewProbe)
                         .Method("load", &Stage::Load);

TEST_P(RealClasses, OutParametersFollowTheResult) {
  const Pair pair = Serve(kStage);
  EXPECT_EQ((pair.proxy.Send<std::tuple<bool, int, string>, "find:">("a")),
            std::tuple(true, 5, "a!"));
  EXPECT_THAT((pair.proxy.Send<vector<int>, "read:">(false)), ElementsAre(1));
  EXPECT_THAT((pair.proxy.Send<vector<int>, "read:into:">(false, vector{9})), ElementsAre(9, 1));
  const Error jammed = pair.proxy.TrySend<vector<int>, "read:">(true).error();
  EXPECT_TRUE(IsError(jammed, Code::kRaised, "jammed"));
  EXPECT_EQ(jammed.application_code(), 7);
}

TEST_P(RealClasses, MethodAnswersItsShorterSelectors) {
  const Pair pair = Serve(kStage);
  for (const Ref& stage : {pair.proxy, pair.object}) {
    EXPECT_EQ((stage.Send<string, "move:">(4)), "2.0x");
    EXPECT_EQ((stage.Send<string, "move:speed:">(4, 2)), "8.0x");
    EXPECT_EQ((stage.Send<string, "move:speed:axis:">(4, 2, "z")), "8.0z");
    EXPECT_EQ((stage.Send<string, "go">(3, 1)), "3.0y");
    EXPECT_ERROR(kBadArguments, "number of arguments", stage.Send<string, "go">(3, 1, "x", 4));
  }
  const Handle spy = Interpose(pair.object, "move:speed:axis:", When::kBefore,
                               [](Invocation& call) { call.SetArgument(2, "w"); });
  EXPECT_EQ((pair.proxy.Send<string, "move:">(4)), "2.0w");
  EXPECT_ERROR(kMisuse, "does not fit", FreshClass().Method("a:", [](int) {}).Defaults("text"));
  EXPECT_ERROR(kMisuse, "too many", FreshClass().Method("a:", [](int) {}).Defaults(1, 2));
  EXPECT_ERROR(kMisuse, "defined twice",
               FreshClass().Method("a", [] {}).Method("a:", [](int) {}).Defaults(1).Register());
}

TEST_P(RealClasses, OverloadsAndUniquePointersNeedNoCast) {
  const Pair pair = Serve(kStage);
  EXPECT_EQ((pair.proxy.Send<int, "scale:">(1)), 3);
  EXPECT_EQ((pair.proxy.Send<string, "repeat:">("a")), "aa");
  EXPECT_EQ((pair.proxy.Send<Ref, "newProbe">().Send<int, "depth">()), 3);
}

TEST_P(RealClasses, MethodWithTheNameOfAHookIsCallableOrRefused) {
  EXPECT_EQ((Serve(kStage).proxy.Send<string, "load">()), "loaded");
  for (const char* name : {"initialize", "alloc"})
    EXPECT_EQ(Serve(FreshClass().Method(name, [] { return 1; })).proxy.Perform(name, {}), Value(1));
  for (const char* name : {"init", "dealloc"})
    EXPECT_ERROR(kMisuse, "another selector", FreshClass().Method(name, +[] {}));
  EXPECT_ERROR(kMisuse, "another selector", FreshClass().ClassMethod("load", [](int) {}));
}

struct Overheat {
  double celsius = 0;
};
OBJWIRE_EXCEPTION(Overheat, celsius)
struct Meltdown : Overheat {};
struct Interlock {
  double celsius = 0;
};
OBJWIRE_EXCEPTION(Interlock, celsius)

struct LaserApi : Interface {
  Stub<void(int), "fire:", Interlock, Overheat> fire{ref};
};

TEST_P(RealClasses, ExceptionIsThrownAsItselfOnlyWhereItIsExpected) {
  const Pair pair = Serve(FreshClass().Method("fire:", [](int how) {
    if (how == 0) throw Overheat{91.5};
    if (how == 1) throw Meltdown{{3000}};
    if (how == 2) throw std::system_error(ENOENT, std::generic_category());
    throw std::out_of_range("too far");
  }));
  const LaserApi laser{pair.proxy};
  EXPECT_THROW(laser.fire(0), Overheat);
  EXPECT_THROW(laser.fire(1), Overheat);
  EXPECT_THROW(laser.fire(3), Error);
  EXPECT_THROW(Expecting<Interlock>([&] { pair.proxy.Send<void, "fire:">(0); }), Error);
  EXPECT_EQ(ExceptionOf<Overheat>(laser.fire.Try(0).error()).value().celsius, 91.5);
  EXPECT_EQ(laser.fire.Try(2).error().application_code(), ENOENT);
  EXPECT_EQ(laser.fire.Try(2).error().exception_type(), "std::system_error");
  EXPECT_EQ(laser.fire.Try(3).error().exception_type(), "std::out_of_range");
}

}  // namespace
}  // namespace objwire::testing
