// Evolves a signature at random, and calls across the versions. Each value must arrive under its
// own name, unchanged, or the call must be refused before it runs. .bazelrc seeds RapidCheck.

// RapidCheck uses std::aligned_storage, which C++23 deprecates.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#include <rapidcheck.h>
#pragma GCC diagnostic pop

#include <deque>
#include <map>
#include <ranges>

#include "objwire/runtime/internal/dispatch.h"
#include "objwire/tests/support/network.h"

namespace objwire::testing {
namespace {

using std::string;

// A model of a type. A member's `identity` stays the same through renames, and only the test sees
// it.
struct Model;
struct Member {
  int identity;
  string name;
  std::vector<string> aliases{};
  std::vector<Model> type;  // Of a field: exactly one.
};
struct Model {
  enum Form : std::uint8_t { kInteger, kReal, kDuration, kEnum, kStruct, kList } form;
  std::vector<Member> members;  // A list has those of its item, which is a struct.
};

std::size_t Below(std::size_t end) {
  return *rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, end));
}

// Each struct lies in one of these, with a nested struct or a list in place of a field.
struct Cells {
  static constexpr std::size_t kCount = 8;
  std::array<std::int64_t, kCount> numbers{};
  std::vector<Cells> lists[kCount];
};
struct Outer {
  Cells own;
  std::array<Cells, Cells::kCount> nested;
};
OBJWIRE_STRUCT(Cells)
OBJWIRE_STRUCT(Outer)
enum class Number : std::int64_t {};

class Evolver {
 public:
  Model NewStruct(int depth) {
    Model model{Model::kStruct};
    for (std::size_t left = 1 + Below(4); left > 0; --left)
      model.members.push_back(NewField(depth));
    return model;
  }

  void Evolve(Model& model, int depth) {
    std::vector<Member>& members = model.members;
    if (members.empty()) return;
    Member& chosen = members[Below(members.size())];
    switch (Below(8)) {
      case 0:
        if (members.size() == Cells::kCount) return;
        return void(
            members.insert(members.begin() + static_cast<std::ptrdiff_t>(Below(members.size() + 1)),
                           model.form == Model::kEnum ? NewMember() : NewField(depth)));
      case 1:
        if (members.size() > 1) members.erase(members.begin() + (&chosen - members.data()));
        return;
      case 2:
        return std::swap(chosen, members[Below(members.size())]);
      case 3:
        return chosen.aliases.push_back(std::exchange(chosen.name, NewMember().name));
      case 4: {
        // With no alias it is another member, which must never be given this one's value.
        std::vector<Model> type = std::move(chosen.type);
        chosen = NewMember();
        chosen.type = std::move(type);
        return;
      }
      case 5:
        if (!chosen.type.empty() && chosen.type[0].form <= Model::kDuration)
          chosen.type[0].form = static_cast<Model::Form>(Below(3));
        return;
      default:
        if (!chosen.type.empty()) Evolve(chosen.type[0], depth + 1);
    }
  }

 private:
  Member NewMember() { return ++last_, Member{last_, "m" + std::to_string(last_), {}, {}}; }

  Member NewField(int depth) {
    const auto form = static_cast<Model::Form>(Below(depth == 0 ? 6 : 4));
    Model type = form >= Model::kStruct ? NewStruct(depth + 1) : Model();
    type.form = form;
    for (int left = form == Model::kEnum ? 3 : 0; left > 0; --left)
      type.members.push_back(NewMember());
    Member field = NewMember();
    field.type.push_back(std::move(type));
    return field;
  }

  int last_ = 0;
};

// Immortal, as a real type is.
const Type& TypeFor(const Model& model, bool outermost) {
  static auto& types = *new std::deque<Type>;
  if (model.form == Model::kInteger) return TypeOf<std::int64_t>();
  if (model.form == Model::kReal) return TypeOf<double>();
  if (model.form == Model::kDuration) return TypeOf<std::chrono::nanoseconds>();
  Type& type = types.emplace_back(model.form == Model::kEnum ? TypeOf<Number>()
                                  : outermost                ? TypeOf<Outer>()
                                                             : TypeOf<Cells>());
  // Two versions are not the same C++ type.
  type.layout.copy = nullptr;
  for (const auto [i, member] : std::views::enumerate(model.members)) {
    if (model.form == Model::kEnum) {
      type.enumerators.push_back({member.name, i, member.aliases});
      continue;
    }
    const Model::Form form = member.type[0].form;
    const std::size_t offset = form == Model::kStruct ? sizeof(Cells) * (i + 1)
                               : form == Model::kList
                                   ? sizeof(Cells::numbers) + i * sizeof(std::vector<Cells>)
                                   : i * sizeof(std::int64_t);
    type.fields.push_back({member.name, &TypeFor(member.type[0], false), offset, member.aliases});
  }
  if (model.form != Model::kList) return type;
  Type& list = types.emplace_back(TypeOf<std::vector<Cells>>());
  list.fields[0].type = &type;
  list.layout.copy = nullptr;
  return list;
}

Value Generate(const Model& model) {
  const auto number = static_cast<std::int64_t>(1 + Below(1000));
  if (model.form == Model::kInteger) return number;
  if (model.form == Model::kReal) return static_cast<double>(number) / 2;
  if (model.form == Model::kDuration) return AnyDuration{number};
  if (model.form == Model::kEnum) return model.members[Below(model.members.size())].name;
  if (model.form == Model::kList) {
    Value::List items(Below(7));
    for (Value& item : items) item = Generate({Model::kStruct, model.members});
    return items;
  }
  Value::Map map;
  for (const Member& field : model.members) map.emplace_back(field.name, Generate(field.type[0]));
  return map;
}

// What each member holds, by the identities on the way to it. Zeros, which are the defaults, are
// left out.
using Contents = std::map<string, string>;

void Flatten(const Value& value, const Model& model, const string& path, Contents& into) {
  if (model.form == Model::kEnum) {
    into[path] = "enumerator " +
                 std::to_string(
                     std::ranges::find(model.members, value.As<string>(), &Member::name)->identity);
  } else if (model.form == Model::kList) {
    for (const auto [i, item] : std::views::enumerate(*value.If<Value::List>()))
      Flatten(item, {Model::kStruct, model.members}, path + "[" + std::to_string(i) + "]", into);
  } else if (model.form == Model::kStruct) {
    for (const Member& field : model.members)
      Flatten(*value.Find(field.name), field.type[0], path + "." + std::to_string(field.identity),
              into);
  } else if (value.If<AnyDuration>() != nullptr) {
    into[path] = value == Value(AnyDuration()) ? "" : ToString(value);
  } else {
    into[path] = value.As<double>() == 0 ? "" : std::to_string(value.As<double>());
  }
}

void AssertArrived(const Value& sent, const Model& from, const Value& received, const Model& to) {
  Contents before;
  Contents after;
  Flatten(sent, from, "", before);
  Flatten(received, to, "", after);
  for (const auto& [path, content] : after) {
    // One that was not sent has its default. For an enum that is some enumerator.
    const auto found = before.find(path);
    if (found != before.end()) {
      RC_ASSERT(content == found->second);
    } else {
      RC_ASSERT(content.empty() || content.starts_with("enumerator"));
    }
  }
}

struct Server {
  const Signature* signature;
  Value result;
  std::optional<Value> received;
};

internal::PromisePtr RunServer(internal::Object* /*self*/, Selector /*selector*/,
                               internal::ImpData* imp, void* const* arguments, void* result) {
  Server& server = internal::Cast<Server>(imp->closure.get());
  server.received = Box(*server.signature->arguments[0], arguments[0]);
  Unbox(server.result, *server.signature->result, result);
  return {};
}

using Evolution = Network;
INSTANTIATE_TEST_SUITE_P(On, Evolution, ::testing::Values(Route::kDirect),
                         ::testing::PrintToStringParamName());

TEST_P(Evolution, EachValueArrivesUnderItsOwnNameOrTheCallIsRefused) {
  const Class cls = FreshClass();
  const Pair pair = Serve(cls);
  int calls = 0;
  int answered = 0;
  const auto call_across_versions = [&] {
    Evolver evolver;
    Model ours = evolver.NewStruct(0);
    Model theirs = ours;
    for (std::size_t steps = Below(6); steps > 0; --steps)
      evolver.Evolve(Below(2) == 0 ? ours : theirs, 0);
    const Type& own = TypeFor(ours, true);
    const Type& other = TypeFor(theirs, true);
    const Selector selector = "call" + std::to_string(++calls);
    const auto server =
        std::make_shared<Server>(&internal::KeepSignature({&other, {&other}}), Generate(theirs));
    const internal::ImpDraft draft{
        .code = {nullptr, &RunServer, &typeid(void), server->signature, nullptr},
        .closure = server};
    cls.AddMethod(selector, Imp(MakeImp(draft, cls.object())), kExported);

    const Value sent = Generate(ours);
    const bool boxes = Below(4) == 0;
    const Type& given = boxes ? TypeOf<Value>() : own;
    const internal::TypedStorage argument(given);
    Unbox(sent, given, argument[0]);
    const internal::PromisePtr answer = internal::SendAsync(
        pair.proxy.object(),
        internal::InternKey(selector, internal::KeepSignature({&own, {&given}}), nullptr),
        argument.data());
    if (const Result<void> ended = Try([&] { answer->Await(); }); ended.ok()) {
      ++answered;
      AssertArrived(server->result, theirs, Box(own, answer->result()), ours);
    } else {
      RC_ASSERT(ended.error().code() == Code::kBadArguments);
      RC_ASSERT(ended.error().may_have_run() == server->received.has_value());
      // Only a result's own value can be refused afterwards.
      RC_ASSERT(!server->received || ended.error().message().contains("the result: "));
    }
    if (server->received) AssertArrived(sent, ours, *server->received, theirs);
  };
  EXPECT_TRUE(rc::check([&] {
    for (int left = 20; left > 0; --left) call_across_versions();
  }));
  EXPECT_GT(answered, calls / 2);
  EXPECT_LT(answered, calls);
}

}  // namespace
}  // namespace objwire::testing
