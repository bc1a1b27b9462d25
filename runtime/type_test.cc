#include <map>

#include "objwire/runtime/runtime.h"
#include "objwire/tests/support/errors.h"

namespace objwire {
namespace {

struct Pt {
  double x, y;
};
OBJWIRE_STRUCT(Pt, x, y)
struct S {
  char c;
  double d;
  int i;
};
OBJWIRE_STRUCT(S, c, d, i)
struct Node {
  std::vector<Node> children;
  int n = 0;
};
OBJWIRE_STRUCT(Node, children, n)
enum class Mode : std::uint8_t { kOff, kOn };
OBJWIRE_ENUM(Mode, kOff, kOn)

template <class... T>
std::string Encodings() {
  return (Encoding(TypeOf<T>()) + ...);
}

TEST(Encodings, ScalarsHaveObjectiveCsLetters) {
  EXPECT_EQ((Encodings<signed char, short, int, long long, long>()), "csiqq");
  EXPECT_EQ((Encodings<unsigned char, unsigned short, unsigned, unsigned long>()), "CSIQ");
  EXPECT_EQ(
      (Encodings<float, double, long double, bool, void, std::string, Ref, Class, Selector>()),
      "fdDBv*@#:");
}

TEST(Encodings, ArraysAndStructsNestAndARecursiveStructStopsAtItsName) {
  EXPECT_EQ((Encodings<std::array<int, 4>, Pt>()), "[4i]{Pt=dd}");
  EXPECT_EQ(Encodings<Node>(), "{Node={list={Node}}i}");
}

TEST(Encodings, MethodIsResultSelfSelectorThenArguments) {
  const Class cls = Define("Encoded").Method("a:b:", [](long a, const Pt&) { return a; });
  EXPECT_EQ(Encoding(cls.FindMethod("a:b:").value().signature()), "q@:q{Pt=dd}");
}

TEST(Encodings, SizeAndAlignmentFollowC) {
  EXPECT_EQ(TypeOf<S>().layout.size, 24U);
  EXPECT_EQ(TypeOf<S>().layout.alignment, 8U);
  EXPECT_EQ(TypeOf<S>().fields.at(2).offset, 16U);
  EXPECT_EQ((TypeOf<std::array<std::pair<short, char>, 3>>().layout.size), 12U);
}

TEST(Boxing, StructsEnumsAndDurationsHaveTheirDocumentedForms) {
  EXPECT_EQ(Value::From(Pt{1, 2}), Value(Value::Map{{"x", 1.0}, {"y", 2.0}}));
  EXPECT_EQ(Value::From(Mode::kOn), Value("kOn"));
  EXPECT_EQ(Value::From(std::chrono::microseconds(3)), Value(AnyDuration{3000}));
  EXPECT_EQ(Value::From(Node{{Node{{}, 5}}, 1}).As<Node>().children.at(0).n, 5);
  EXPECT_EQ(ToString(TypeOf<std::map<std::string, std::optional<Pt>>>()),
            "map<string, optional<Pt>>");
}

TEST(Boxing, NothingIsLostSilently) {
  EXPECT_EQ(Value(UINT64_MAX).As<std::uint64_t>(), UINT64_MAX);
  EXPECT_ERROR(kBadArguments, "", Value(UINT64_MAX).As<std::int64_t>());
  EXPECT_ERROR(kBadArguments, "", Value(-1).As<std::uint64_t>());
  EXPECT_ERROR(kBadArguments, "", Value(INT64_MAX).As<double>());
  EXPECT_ERROR(kBadArguments, "", Value(0.1).As<float>());
  EXPECT_ERROR(kBadArguments, "", Value(1).As<bool>());
  EXPECT_ERROR(kBadArguments, "", Value(1500).As<std::chrono::microseconds>());
  EXPECT_ERROR(kBadArguments, "nanoseconds", Value::From(std::chrono::hours::max()));
  EXPECT_ERROR(kBadArguments, "one of kOff, kOn", Value("kDim").As<Mode>());
  EXPECT_ERROR(kBadArguments, "no field z", Value(Value::Map{{"z", 1}}).As<Pt>());
  EXPECT_ERROR(kBadArguments, "twice", Value(Value::Map{{1, 1}, {1, 2}}).As<std::map<int, int>>());
}

TEST(Printing, ForeignTextStaysOnOneHarmlessLine) {
  EXPECT_EQ(Printable("a\n\x1b[2J\xff\xc2\x9b\xc3\xa9"), "a\\x0a\\x1b[2J\\xff\\x9b\xc3\xa9");
  EXPECT_EQ(Printable("abcdef", 3), "abc...");
}

TEST(Boxing, NullIsNilAndAMapStaysAMap) {
  EXPECT_TRUE(Value::From(nullptr).is_nil() &&
              Value::From(static_cast<const char*>(nullptr)).is_nil());
  const Value::Map map = {{"a", 1}};
  EXPECT_EQ(Value::From(map), Value(map));
  EXPECT_EQ(Value(map).As<Value::Map>(), map);
}

struct Timed {
  std::chrono::milliseconds timeout{};
  int n = 0;
};
OBJWIRE_STRUCT(Timed, timeout, n)
struct Counted {
  int n = 0;
  std::int64_t timeout = 0;
};
OBJWIRE_STRUCT(Counted, n, timeout)

TEST(Converting, UnitIsNeverGuessedHoweverTheMembersArePaired) {
  using std::chrono::seconds;
  const auto check = [](auto from, auto to) {
    internal::Convert(TypeOf<decltype(from)>(), &from, TypeOf<decltype(to)>(), &to);
  };
  EXPECT_ERROR(kBadArguments, "unit", check(Timed(), Counted()));
  EXPECT_ERROR(kBadArguments, "unit", check(std::vector<seconds>(), std::tuple<int, int>()));
  EXPECT_ERROR(kBadArguments, "unit", check(std::tuple<int, seconds>(), std::vector<int>()));
  EXPECT_ERROR(kBadArguments, "unit", check(Timed(), std::map<std::string, int>()));
  EXPECT_ERROR(kBadArguments, "unit", check(std::map<std::string, int>{{"timeout", 1}}, Timed()));
  EXPECT_ERROR(kBadArguments, "by name", check(std::tuple<seconds, int>(), Timed()));
}

TEST(Converting, FilledOptionalBecomesAString) {
  const Class cls = Define("Named").Method("name", [] { return std::optional<std::string>("x"); });
  EXPECT_EQ((cls.Send<Ref, "new">().Send<std::string, "name">()), "x");
}

}  // namespace
}  // namespace objwire
