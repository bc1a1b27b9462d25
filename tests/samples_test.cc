// The manual's C++ fragments, word for word, each with what it needs around it and a check of what
// it does. manual_test.py holds the manual to this file.
#include <cmath>
#include <numeric>

#include "objwire/tests/support/network.h"

namespace {

class Serial {
 public:
  static Serial Parse(const std::string& text) {
    Serial serial;
    serial.number_ = std::stoi(text);
    return serial;
  }
  std::string text() const { return std::to_string(number_); }

 private:
  int number_ = 0;
};

enum class MotorStatus : std::uint8_t { kNone, kNoSuchAxis };
std::string TextOf(MotorStatus /*fault*/) { return "no such axis"; }

}  // namespace

template <>
struct objwire::Conversion<Serial> {
  static std::string ToWire(const Serial& serial) { return serial.text(); }
  static Serial FromWire(const std::string& text) { return Serial::Parse(text); }
};

OBJWIRE_STATUS(MotorStatus, status == MotorStatus::kNone, TextOf(status), status)

namespace {

using namespace std::chrono_literals;
using objwire::testing::Inbox;

enum class Mode : std::uint8_t { kOff, kOn };

enum class Access : std::uint8_t { kRead = 1, kWrite = 2 };

template <class T, int N>
struct Samples {
  char unit[4];
  T values[N];
};

struct Reading {
  int channel;
  double volts;
};
OBJWIRE_STRUCT(Reading, channel, volts)
OBJWIRE_ENUM(Mode, kOff, kOn)
OBJWIRE_FLAGS(Access, kRead, kWrite)

template <class T, int N>
OBJWIRE_STRUCT((Samples<T, N>), unit, values)

struct Scope {
  std::function<void(Reading)> on_overload;
  Mode gain = Mode::kOn;
};

// A broker where the samples' nodes look for one.
class Manual : public ::testing::Test {
 protected:
  Manual() { setenv("OBJWIRE_BROKER", broker_.addresses()[0].c_str(), 1); }

  const objwire::testing::TemporaryFolder folder_;
  const objwire::broker::Broker broker_{{.listen = {"unix://" + folder_.Path("socket")}}};
};

TEST_F(Manual, Calls) {
  using objwire::testing::FreshClass;
  using objwire::testing::Instance;
  objwire::Node server = objwire::Node::Connect();
  objwire::Node client = objwire::Node::Connect();
  const auto open = [](const std::string& user) {
    return Instance(FreshClass().Method("summary", [user] { return user; }));
  };
  const objwire::Handle publication =
      server.Publish("adder", Instance(FreshClass()
                                           .Method("add:to:", [](int a, int b) { return a + b; })
                                           .Method("reset", [] {})
                                           .Method("open:", open)));
  const objwire::Ref adder = client.Lookup("adder");
  const objwire::Ref& scope = adder;
  const std::stop_token token;

  int sum = adder.Send<int, "add:to:">(2, 3);
  objwire::Result<int> result = adder.TrySend<int, "add:to:">(2, 3);
  objwire::Future<int> future = adder.SendAsync<int, "add:to:">(2, 3);
  adder.SendOneway<"reset">();

  auto summary =
      scope.SendAsync<objwire::Ref, "open:">("me").Pipeline().Send<std::string, "summary">();

  adder.With({.timeout = 20s, .stop = token})->Send<int, "add:to:">(2, 3);
  objwire::CallScope brief({.timeout = 20s});

  EXPECT_EQ(sum + result.value() + future.Get(), 15);
  EXPECT_EQ(summary, "me");
}

TEST_F(Manual, OnewayCalls) {
  std::atomic<int> resets = 0;
  objwire::Node server = objwire::Node::Connect();
  objwire::Node node = objwire::Node::Connect();
  const objwire::Handle publication =
      server.Publish("adder", objwire::testing::Instance(objwire::testing::FreshClass().Method(
                                  "reset", [&resets] { ++resets; })));
  const objwire::Ref adder = node.Lookup("adder");

  adder.SendOneway<"reset">();
  node.Flush();

  EXPECT_TRUE(objwire::testing::Eventually([&resets] { return resets == 1; }));
}

TEST_F(Manual, NamesAndEvents) {
  Inbox<std::string> heard;
  const auto callback = [&heard](const objwire::Update& update) { heard.Add(update.key); };

  objwire::Define<Scope>("Scope")
      .Property("gain", &Scope::gain)
      .Event("overload", &Scope::on_overload)
      .Event<std::string>("alarm");

  auto node = objwire::Node::Connect();
  auto publication = node.Publish("lab.scope", objwire::New<Scope>());
  objwire::Ref scope = node.Lookup("lab.scope");

  auto events = node.Watch(scope, "overload", callback);
  auto changes = node.Watch(scope, "gain", callback);
  auto topics = node.WatchTopic("lab.*.door", callback);
  node.Emit("lab.north.door", true);

  const auto show = [&heard](double volts) { heard.Add(std::to_string(std::lround(volts))); };
  auto latest = node.Watch<Reading>(
      scope, "overload",
      [&](const objwire::UpdateOf<Reading>& update) {
        if (update.value) show(update.value->volts);
      },
      objwire::Delivery::kLatest);

  scope.If<Scope>()->on_overload({1, 20});
  EXPECT_THAT(heard.Await(4),
              ::testing::UnorderedElementsAre("gain", "overload", "20", "lab.north.door"));
}

TEST_F(Manual, Arrays) {
  using Image = objwire::Array<std::uint16_t>;
  const auto add_up = [](const Image& image) {
    return std::reduce(image.begin(), image.end(), 0.0);
  };
  const objwire::Ref camera = objwire::testing::Instance(
      objwire::testing::FreshClass().Method("sum:", add_up).Event<Image>("frame"));
  objwire::Node server = objwire::Node::Connect();
  objwire::Node client = objwire::Node::Connect();
  const objwire::Handle publication = server.Publish("camera", camera);
  const objwire::Ref analyzer = client.Lookup("camera");
  Inbox<objwire::UpdateOf<Image>> seen;
  const objwire::Handle watch =
      client.Watch<Image>(analyzer, "frame", [&seen](const auto& update) { seen.Add(update); });

  objwire::Array<std::uint16_t> image({480, 640});
  image.mutable_data()[0] = 7;
  auto sum = analyzer.Send<double, "sum:">(image);

  using Frame = objwire::Array<std::uint16_t>;
  Frame frame = Frame::For(objwire::ReadersOf(camera, "frame"), {2048, 2048});
  std::ranges::fill(frame.mutable_span(), 7);
  objwire::Emit(camera, "frame", frame);

  EXPECT_EQ(sum, 7);
  EXPECT_TRUE(seen.Await(1).at(0).value == frame);
}

objwire::Stream<int> Count(int last) {
  return objwire::MakeStream<int>([last](objwire::StreamWriter<int>& out) {
    for (int n = 1; n <= last; ++n) out.Write(n);
  });
}

TEST_F(Manual, Streams) {
  const auto store = [](const objwire::Stream<std::string>& lines) {
    return static_cast<int>(std::ranges::distance(lines.begin(), lines.end()));
  };
  objwire::Node server = objwire::Node::Connect();
  objwire::Node client = objwire::Node::Connect();
  const objwire::Handle publication = server.Publish(
      "counter",
      objwire::testing::Instance(objwire::testing::FreshClass()
                                     .Method("count:", [](int last) { return Count(last); })
                                     .Method("store:", store)));
  const objwire::Ref counter = client.Lookup("counter");
  const objwire::Ref& archive = counter;
  int total = 0;

  for (int n : counter.Send<objwire::Stream<int>, "count:">(3)) total += n;

  objwire::StreamWriter<std::string> lines;
  auto count = archive.SendAsync<int, "store:">(lines.TakeStream());
  lines.Write("first");
  lines.Close();

  EXPECT_EQ(total, 6);
  EXPECT_EQ(count.Get(), 1);
}

struct Animal {
  std::string Sound() const { return "from " + name; }
  int Legs() const { return 4; }
  std::string name = "a stray";
};
struct Dog : Animal {};
struct Logger {
  objwire::Ref target;
};

TEST_F(Manual, Runtime) {
  objwire::Define<Animal>("Animal")
      .Method("sound", &Animal::Sound)
      .Method<&Animal::Legs>("legs")
      .ClassMethod("kingdom", [] { return "animals"; })
      .Property("name", &Animal::name);
  objwire::Define<Dog, Animal>("Dog").Method(
      "sound", [](objwire::Self self) { return "woof " + self.Super<std::string, "sound">(); });

  objwire::Ref dog = objwire::New<Dog>();
  auto sound = dog.Send<std::string, "sound">();
  EXPECT_EQ(sound, "woof from a stray");

  objwire::Define<Logger>("Logger").LocalMethod(
      "forwardInvocation:",
      [](Logger& logger, objwire::Invocation& call) { call.InvokeWith(logger.target); });
  EXPECT_EQ((objwire::New<Logger>(Logger{dog}).Send<int, "legs">()), 4);

  ::testing::internal::CaptureStdout();
  auto trace = objwire::Interpose(dog, "sound", objwire::When::kAfter,
                                  [](objwire::Invocation& call) { std::cout << call.result(); });
  auto observer =
      objwire::Observe(dog, "name", [](const objwire::Value& name) { std::cout << name; });
  dog.Set("name", "Rex");
  dog.Send<std::string, "sound">();
  EXPECT_THAT(::testing::internal::GetCapturedStdout(),
              ::testing::EndsWith(R"("Rex""woof from Rex")"));
}

struct Motor {
  MotorStatus Position(int axis, double* millimetres) const;
  MotorStatus Move(int axis, double to, double speed = 1, bool wait = true);
  MotorStatus Move(const std::string& preset);
};

double motor_position = 0;

MotorStatus Motor::Position(int axis, double* millimetres) const {
  *millimetres = motor_position;
  return axis == 0 ? MotorStatus::kNone : MotorStatus::kNoSuchAxis;
}
MotorStatus Motor::Move(int axis, double to, double /*speed*/, bool /*wait*/) {
  motor_position = to;
  return Position(axis, &to);
}
MotorStatus Motor::Move(const std::string& preset) { return Move(0, std::stod(preset)); }

struct Overheat {
  double celsius;
};
OBJWIRE_EXCEPTION(Overheat, celsius)

TEST_F(Manual, Types) {
  objwire::Define<Motor>("Motor")
      .Method("position:", &Motor::Position)
      .Method("goTo:", objwire::Overload<const std::string&>(&Motor::Move))
      .Method("move:to:speed:wait:", objwire::Overload<int, double, double, bool>(&Motor::Move))
      .Defaults(1, true);
  const objwire::Ref motor = objwire::New<Motor>();
  motor.Send<void, "move:to:">(0, 2.5);
  EXPECT_EQ((motor.Send<double, "position:">(0)), 2.5);
  EXPECT_EQ((motor.TrySend<void, "position:">(1).error().application_code()), 1);
  EXPECT_EQ(objwire::Value("12").As<Serial>().text(), "12");
  EXPECT_EQ(objwire::Value::From(Access::kWrite), objwire::Value("kWrite"));
  EXPECT_EQ(*objwire::Value::From(Samples<float, 2>{"mV", {}}).Find("unit"), objwire::Value("mV"));

  auto server = objwire::Node::Connect();
  auto client = objwire::Node::Connect();
  const objwire::Handle publication =
      server.Publish("laser", objwire::testing::Instance(objwire::testing::FreshClass().Method(
                                  "fire", [] { throw Overheat{90}; })));
  const objwire::Ref laser = client.Lookup("laser");
  ::testing::internal::CaptureStdout();
  try {
    objwire::Expecting<Overheat>([&] { laser.Send<void, "fire">(); });
  } catch (const Overheat& hot) {
    std::cout << hot.celsius;
  }
  EXPECT_EQ(::testing::internal::GetCapturedStdout(), "90");
}

struct Move {
  std::string axis = "x";
  int velocity = 0;
};
OBJWIRE_STRUCT(Move, axis, OBJWIRE_ALIAS(velocity, "speed"))

struct StageApi : objwire::Interface {
  objwire::Stub<void(Move), "move:"> Go{ref};
};

TEST_F(Manual, Upgrades) {
  std::atomic<int> velocity = 0;
  const objwire::Class stage_class = objwire::testing::FreshClass().Method(
      "move:", [&velocity](const Move& move) { velocity = move.velocity; });
  auto node = objwire::Node::Connect();
  const objwire::Handle publication =
      node.Publish("stage", objwire::testing::Instance(stage_class));

  objwire::CheckImplements<StageApi>(stage_class);
  auto stage = node.Lookup<StageApi>("stage");
  stage.Go({.velocity = 2});

  EXPECT_EQ(velocity, 2);
}

}  // namespace
