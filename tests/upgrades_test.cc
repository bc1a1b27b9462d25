// Callers and objects that were built from different versions of their types.
#include "objwire/tests/support/network.h"

namespace objwire::testing {
namespace {

using std::string;
using std::vector;
using std::chrono::duration;

using Upgrades = Network;
INSTANTIATE_TEST_SUITE_P(On, Upgrades, ::testing::Values(Route::kDirect, Route::kRelayed),
                         ::testing::PrintToStringParamName());

namespace v1 {
enum class Mode : std::uint8_t { kIdle, kHome, kPark };
OBJWIRE_ENUM(Mode, kIdle, kHome, kPark)
enum Access : std::uint8_t { kRead = 1, kWrite = 2, kAll = 3 };
OBJWIRE_FLAGS(Access, kAll, kRead, kWrite)
struct Move {
  int speed = 0;
  Mode mode{};
};
OBJWIRE_STRUCT(Move, speed, mode)
}  // namespace v1

namespace v2 {
enum class Mode : std::uint8_t { kRest, kFire, kHome };
OBJWIRE_ENUM(Mode, OBJWIRE_ALIAS(kRest, "kIdle"), kFire, kHome)
enum Access : std::uint8_t { kErase = 1, kRead = 2, kWrite = 4, kAll = 7 };
OBJWIRE_FLAGS(Access, kAll, kErase, kRead, kWrite)
struct Move {
  Mode mode{};
  string axis = "x";
  int velocity = 0;
};
OBJWIRE_STRUCT(Move, mode, axis, OBJWIRE_ALIAS(velocity, "speed"))
}  // namespace v2

struct Laser {
  int laser_watts = 0;
  v1::Mode mode{};
};
OBJWIRE_STRUCT(Laser, laser_watts, mode)

template <class T>
Class Show() {
  return FreshClass()
      .Method("show:", [](const T& value) { return Value::From(value); })
      .Method("echo:", [](const T& value) { return value; });
}

TEST_P(Upgrades, MembersGoByNameAndAlias) {
  const Pair pair = Serve(Show<v2::Move>());
  for (const Ref& object : {pair.proxy, pair.object}) {
    const v1::Move old{250, v1::Mode::kHome};
    const Value expected = Value::Map{{"mode", "kHome"}, {"axis", "x"}, {"velocity", 250}};
    EXPECT_EQ((object.Send<Value, "show:">(old)), expected);
    EXPECT_EQ((object.Send<Value, "show:">(Value::From(old))), expected);
    EXPECT_EQ(Value::From(object.Send<v1::Move, "echo:">(old)), Value::From(old));
  }
}

TEST_P(Upgrades, RenameWithNoAliasIsRefusedBeforeTheMethodRuns) {
  int runs = 0;
  const Pair pair =
      Serve(FreshClass().Method("set:", [&](const Laser&) { ++runs; }).Method("get", [&] {
        return ++runs, Laser();
      }));
  for (const Ref& object : {pair.proxy, pair.object}) {
    for (const Result<void>& result : {object.TrySend<void, "set:">(v1::Move()),
                                       object.TrySend<void, "set:">(Value::From(v1::Move())),
                                       Try([&] { object.Send<v1::Move, "get">(); })}) {
      EXPECT_TRUE(Failed(result, Code::kBadArguments, "speed"));
      EXPECT_TRUE(Failed(result, Code::kBadArguments, "laser_watts"));
      EXPECT_FALSE(result.error().may_have_run());
    }
  }
  EXPECT_EQ(runs, 0);
}

TEST_P(Upgrades, EnumeratorThatTheReceiverLacksFailsThatCall) {
  enum class Unnamed : std::uint8_t { kZero };
  const Pair pair = Serve(Show<v2::Mode>());
  EXPECT_EQ((pair.proxy.Send<Value, "show:">(v1::Mode::kIdle)), Value("kRest"));
  EXPECT_ERROR(kBadArguments, "kPark", pair.proxy.Send<Value, "show:">(v1::Mode::kPark));
  EXPECT_ERROR(kBadArguments, "kFire", pair.proxy.Send<v1::Mode, "echo:">(v2::Mode::kFire));
  EXPECT_ERROR(kBadArguments, "99 does not fit Mode", pair.proxy.Send<Value, "show:">(99));
  // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange)
  EXPECT_ERROR(kBadArguments, "99 does not fit Mode",
               pair.proxy.Send<Value, "show:">(v2::Mode{99}));
  EXPECT_ERROR(kBadArguments, "OBJWIRE_ENUM", pair.proxy.Send<Unnamed, "echo:">(v2::Mode::kRest));
}

TEST_P(Upgrades, FlagsGoByTheNameOfEachBit) {
  const Pair pair = Serve(Show<v2::Access>());
  const auto show = [&](const auto& given) { return pair.proxy.Send<string, "show:">(given); };
  EXPECT_EQ(show(v1::kAll), "kRead|kWrite");
  EXPECT_EQ(show(Value::From(v1::kAll)), "kRead|kWrite");
  EXPECT_EQ(show("kWrite | kErase"), "kErase|kWrite");
  EXPECT_EQ(show(vector<string>{"kRead"}), "kRead");
  EXPECT_EQ(show(v1::Access{}), "");
  EXPECT_ERROR(kBadArguments, "combines", show(8));
  EXPECT_ERROR(kBadArguments, "kErase", pair.proxy.Send<v1::Access, "echo:">(v2::kAll));
}

TEST_P(Upgrades, PropertiesUpdatesAndStreamsGoByNameToo) {
  Inbox<UpdateOf<v1::Move>> updates;
  Pair pair = Serve(FreshClass().Property<v2::Move>("move").Method("moves", [] {
    return MakeStream<v2::Move>([](StreamWriter<v2::Move>& out) {
      out.Write({v2::Mode::kHome, "y", 1});
      out.Write({v2::Mode::kFire, "y", 2});
    });
  }));
  pair.proxy.Set("move", v1::Move{7, v1::Mode::kHome});
  EXPECT_EQ(pair.proxy.Get<v1::Move>("move").speed, 7);
  const Handle watch = pair.client.Watch<v1::Move>(
      pair.proxy, "move", [&](const auto& update) { updates.Add(update); });
  pair.proxy.Set("move", v2::Move{v2::Mode::kFire});
  EXPECT_EQ(Value::From(updates.Await(2).at(0).value), Value::From(v1::Move{7, v1::Mode::kHome}));
  EXPECT_FALSE(updates.items().at(1).value);
  EXPECT_ERROR(kBadArguments, "laser_watts",
               pair.client.Watch<Laser>(pair.proxy, "move", [](const auto&) {}));

  const auto moves = pair.proxy.Send<Stream<v1::Move>, "moves">();
  EXPECT_EQ(moves.Next().value().mode, v1::Mode::kHome);
  EXPECT_ERROR(kBadArguments, "kFire", moves.Next());
}

TEST_P(Upgrades, DurationNeverBecomesANumberOnAnyPath) {
  Inbox<Update> updates;
  Pair pair = Serve(FreshClass()
                        .Property<std::int64_t>("timeout_ms")
                        .Property<std::chrono::milliseconds>("timeout"));
  for (const Ref& object : {pair.proxy, pair.object}) {
    EXPECT_ERROR(kBadArguments, "unit", object.Set("timeout_ms", 2s));
    EXPECT_ERROR(kBadArguments, "unit", object.Set("timeout", 2000));
    EXPECT_ERROR(kBadArguments, "unit", object.Get<std::int64_t>("timeout"));
    EXPECT_ERROR(kBadArguments, "does not fit",
                 object.Set("timeout", std::chrono::sys_seconds(2s)));
    EXPECT_ERROR(kBadArguments, "whole number", object.Set("timeout", 1500us));
    object.Set("timeout", 2s);
    EXPECT_EQ(object.Get("timeout"), Value(2000ms));
  }
  const Handle watch =
      pair.client.WatchTopic("when", [&](const Update& update) { updates.Add(update); });
  pair.server.Emit("when", std::chrono::sys_seconds(86400s));
  EXPECT_EQ(ToString(updates.Await(1).at(0).value.value()), "the time 1970-01-02T00:00:00Z");
}

TEST_P(Upgrades, PartOfANanosecondArrivesOrIsRefused) {
  using Picoseconds = duration<std::int64_t, std::pico>;
  const Pair real = Serve(Show<duration<double>>());
  for (const double seconds : {250e-12, 1.6e-9, 1.0 / 3, 0.1, -1e9 / 7, 1e-300}) {
    EXPECT_EQ((real.proxy.Send<duration<double>, "echo:">(duration<double>(seconds)).count()),
              seconds);
    EXPECT_EQ(
        (real.proxy.Send<Value, "show:">(duration<double>(seconds)).As<duration<double>>().count()),
        seconds);
  }
  EXPECT_EQ((real.proxy.Send<std::chrono::milliseconds, "echo:">(duration<double>(0.1))), 100ms);
  EXPECT_EQ((real.proxy.Send<Picoseconds, "echo:">(Picoseconds(1601))), Picoseconds(1601));
  EXPECT_ERROR(
      kBadArguments, "1.6ns",
      real.proxy.Send<std::chrono::nanoseconds, "echo:">(duration<double, std::nano>(1.6)));
}

struct OldApi : Interface {
  Stub<v1::Move(v1::Move), "echo:"> echo{ref};
  Stub<int(int), "add:"> add{ref};
};

struct WrongApi : Interface {
  Stub<Laser(int), "echo:"> echo{ref};
  Stub<void(), "missing"> missing{ref};
  Stub<OldApi(), "hidden"> hidden{ref};
};

TEST_P(Upgrades, InterfaceIsCheckedAtOnceAndInFull) {
  const Class cls = FreshClass()
                        .Method("echo:", [](v2::Move move) { return move; })
                        .Method("add:to:", [](int a, int b) { return a + b; })
                        .Defaults(10)
                        .LocalMethod("hidden", [] { return Ref(); });
  Node server = Join();
  Node client = Join();
  const Handle publication = server.Publish("stage", Instance(cls));
  EXPECT_EQ(client.WaitFor<OldApi>("stage").add(1), 11);
  CheckImplements<OldApi>(cls);
  for (const Result<void>& checked : {Try([&] { client.Lookup<WrongApi>("stage"); }),
                                      Try([&] { CheckImplements<WrongApi>(cls); })}) {
    for (const char* part :
         {"argument 1: int32 does not fit Move", "the result: Laser has no field",
          "missing () -> void: no such", "hidden () -> object: no such"})
      EXPECT_TRUE(Failed(checked, Code::kBadArguments, part));
  }
}

}  // namespace
}  // namespace objwire::testing
