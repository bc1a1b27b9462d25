#include "objwire/proto/codec.h"

#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/dynamic_message.h>

// RapidCheck uses std::aligned_storage, which C++23 deprecates.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#include <rapidcheck.h>
#pragma GCC diagnostic pop

#include <complex>
#include <map>
#include <set>

#include "objwire/proto/descriptor.h"
#include "objwire/proto/frame.h"
#include "objwire/proto/signature.h"
#include "objwire/runtime/internal/alternatives.h"
#include "objwire/runtime/internal/matching.h"
#include "objwire/runtime/runtime.h"
#include "objwire/tests/support/errors.h"

namespace objwire::proto {
namespace {

namespace pb = google::protobuf;
using std::optional;
using std::string;
using std::vector;

enum class Colour : std::int8_t { kRed = -1, kGreen = 4 };
OBJWIRE_ENUM(Colour, kRed, kGreen)

struct Scalars {
  bool flag = true;
  std::int8_t tiny = 1;
  std::uint32_t count = 1;
  std::int64_t wide = 1;
  std::uint64_t huge = 1;
  float single = 1;
  double real = 1;
  Colour colour = Colour::kRed;
  string text = "default";
  Bytes bytes;
  std::chrono::milliseconds span{};
  std::chrono::system_clock::time_point when;
  bool operator==(const Scalars&) const = default;
};
OBJWIRE_STRUCT(Scalars, flag, tiny, count, wide, huge, single, real, colour, text, bytes, span,
               when)

struct Tree {
  vector<Tree> children;
  optional<int> leaf = 5;
  bool operator==(const Tree&) const = default;
};
OBJWIRE_STRUCT(Tree, children, leaf)

bool SameWireForm(const Type& a, const Type& b) {
  return internal::Match(a, b).agreement() == internal::Agreement::kExact;
}

// Makes a random value of any Type, in its boxed form.
Value Generate(const Type& type, int depth = 0) {
  const auto number = [](auto low, auto high) {
    return *rc::gen::resize(100, rc::gen::inRange<decltype(high)>(low, high));
  };
  const auto size = [&] {
    return type.length != 0 ? type.length : depth > 3 ? 0 : number(0U, std::size_t{4});
  };
  Value::List list;
  Value::Map map;
  switch (type.kind) {
    case Kind::kBool:
      return *rc::gen::arbitrary<bool>();
    case Kind::kInt:
      return *rc::gen::arbitrary<std::int64_t>() >> (64 - type.bits);
    case Kind::kUint:
      return *rc::gen::arbitrary<std::uint64_t>() >> (64 - type.bits);
    case Kind::kFloat:
      return static_cast<double>(*rc::gen::arbitrary<float>());
    case Kind::kDouble:
      return *rc::gen::arbitrary<double>();
    case Kind::kEnum:
      return (*rc::gen::elementOf(type.enumerators)).name;
    case Kind::kDuration:
    case Kind::kTime:
      return internal::BoxTime(
          type, {std::int64_t{*rc::gen::arbitrary<int>()} * 1'000'000, type.is_real ? 0.25 : 0});
    case Kind::kVariant: {
      const Field& chosen = type.fields[number(0U, type.fields.size())];
      return internal::BoxAlternative(type, chosen, Generate(*chosen.type, depth + 1));
    }
    case Kind::kString:
      return *rc::gen::container<string>(rc::gen::inRange<char>(0, 127)) +
             *rc::gen::element<string>("", "é", "日本語");
    case Kind::kBytes:
      return *rc::gen::scale(3, rc::gen::arbitrary<Bytes>());
    case Kind::kOptional:
      return *rc::gen::arbitrary<bool>() ? Value() : Generate(type.item(), depth + 1);
    case Kind::kList:
      for (std::size_t left = size(); left > 0; --left)
        list.push_back(Generate(type.item(), depth + 1));
      return list;
    case Kind::kMap:
      for (std::size_t key = size(); key > 0; --key) {
        map.emplace_back(
            type.item().item().kind == Kind::kString ? Value(string(key, 'k')) : Value(key),
            Generate(*type.item().fields[1].type, depth + 1));
      }
      return map;
    case Kind::kTuple:
      for (const Field& field : type.fields) list.push_back(Generate(*field.type, depth + 1));
      return internal::BoxTuple(type, list);
    case Kind::kStruct:
      for (const Field& field : type.fields)
        map.emplace_back(field.name, Generate(*field.type, depth + 1));
      return map;
    default:
      return Generate(
          **rc::gen::element(&TypeOf<optional<bool>>(), &TypeOf<std::int64_t>(),
                             &TypeOf<std::uint64_t>(), &TypeOf<double>(), &TypeOf<string>(),
                             &TypeOf<Bytes>(), &TypeOf<std::chrono::duration<double>>(),
                             &TypeOf<std::complex<double>>(), &TypeOf<vector<Value>>(),
                             &TypeOf<std::map<int, Value>>()),
          depth + 1);
  }
}

template <class T>
string Encoded(const T& value) {
  const Type* type = &TypeOf<T>();
  Payload payload;
  Encode({&type, 1}, internal::Addresses(value).data(), payload);
  return string(payload.bytes.view());
}

template <class T>
T Decoded(std::string_view bytes) {
  const Type* type = &TypeOf<T>();
  T value{};
  Decode({bytes}, {&type, 1}, internal::Addresses(value).data());
  return value;
}

// Stock protobuf, knowing only the descriptor of a signature.
class Stock {
 public:
  explicit Stock(const Signature& signature)
      : pool_(pb::DescriptorPool::generated_pool()),
        file_(pool_.BuildFile(DescriptorOf(signature))) {}

  std::unique_ptr<pb::Message> Parse(const string& bytes) {
    std::unique_ptr<pb::Message> message(
        factory_.GetPrototype(file_->FindMessageTypeByName("Arguments"))->New());
    if (!message->ParseFromString(bytes))
      throw std::runtime_error("stock protobuf refused the bytes");
    message->DiscardUnknownFields();
    return message;
  }

 private:
  pb::DescriptorPool pool_;
  const pb::FileDescriptor* file_;
  pb::DynamicMessageFactory factory_;
};

template <class T>
class EveryType : public ::testing::Test {};
using AllTypes =
    ::testing::Types<Scalars, Tree, Value, vector<Scalars>, vector<std::int16_t>, vector<float>,
                     vector<bool>, vector<vector<double>>, vector<optional<string>>,
                     optional<vector<int>>, std::array<string, 2>, std::array<Colour, 3>,
                     std::map<string, vector<Tree>>, std::map<int, optional<bool>>,
                     std::tuple<int, string, std::pair<Bytes, Value>>,
                     std::map<string, std::int64_t>, vector<std::chrono::duration<double>>,
                     vector<std::variant<std::monostate, int, Colour, string, Tree, vector<float>,
                                         std::complex<float>>>>;
TYPED_TEST_SUITE(EveryType, AllTypes);

// .bazelrc seeds RapidCheck.
TYPED_TEST(EveryType, TypedDynamicAndStockCodecsAgree) {
  const Signature& signature = internal::SignatureOf<void, TypeParam>();
  const ForeignSignature foreign(ToWire(signature));
  ASSERT_TRUE(SameWireForm(*foreign.get().arguments[0], TypeOf<TypeParam>()));
  Stock stock(foreign.get());
  EXPECT_TRUE(rc::check([&] {
    const auto value = Generate(TypeOf<TypeParam>()).template As<TypeParam>();
    const Value boxed = Value::From(value);
    const string bytes = Encoded(value);
    RC_ASSERT(Value::From(Decoded<TypeParam>(bytes)) == boxed);
    RC_ASSERT(DecodeDynamic({bytes}, foreign.get().arguments)[0] == boxed);
    Payload dynamic;
    EncodeDynamic(foreign.get().arguments, {&boxed, 1}, dynamic);
    RC_ASSERT(string(dynamic.bytes.view()) == bytes);
    RC_ASSERT(stock.Parse(bytes)->SerializeAsString() == bytes);
  }));
}

TYPED_TEST(EveryType, DamagedBytesDecodeOrGiveAnError) {
  const Signature& signature = internal::SignatureOf<void, TypeParam>();
  EXPECT_TRUE(rc::check([&] {
    string bytes = Encoded(Generate(TypeOf<TypeParam>()).template As<TypeParam>()) + '\0';
    bytes[*rc::gen::inRange<std::size_t>(0, bytes.size())] = *rc::gen::arbitrary<char>();
    bytes.pop_back();
    for (const Result<void>& result : {Try([&] { Decoded<TypeParam>(bytes); }),
                                       Try([&] { DecodeDynamic({bytes}, signature.arguments); })}) {
      if (!result.ok())
        RC_ASSERT(result.error().code() == Code::kProtocolError ||
                  result.error().code() == Code::kBadArguments);
    }
  }));
}

TEST(Codec, ArgumentNIsFieldN) {
  const Signature& signature = internal::SignatureOf<void, int, string, vector<double>>();
  Payload payload;
  Encode(signature.arguments, internal::Addresses(-2, string("hi"), vector{1.5}).data(), payload);
  Stock stock(signature);
  const auto message = stock.Parse(string(payload.bytes.view()));
  const auto field = [&](int number) {
    return message->GetDescriptor()->FindFieldByNumber(number);
  };
  EXPECT_EQ(message->GetReflection()->GetInt64(*message, field(1)), -2);
  EXPECT_EQ(message->GetReflection()->GetString(*message, field(2)), "hi");
  EXPECT_EQ(message->GetReflection()->GetRepeatedDouble(*message, field(3), 0), 1.5);
}

TEST(Codec, GeneratedMessagesSelectorsAndSetsTravel) {
  wire::Hello hello;
  hello.set_token("inside");
  EXPECT_EQ(Decoded<wire::Hello>(Encoded(hello)).token(), "inside");
  EXPECT_EQ(Decoded<Selector>(Encoded(Selector("a:b:"))), Selector("a:b:"));
  EXPECT_ERROR(kBadArguments, "knows no selector",
               Decoded<Selector>(Encoded(string("unheard:of:"))));
  EXPECT_FALSE(Selector::Find("unheard:of:"));
  EXPECT_EQ(Decoded<std::set<int>>(Encoded(vector{2, 1})), (std::set{1, 2}));
}

struct Old {
  int id = 0;
};
OBJWIRE_STRUCT(Old, id)
struct Extended {
  int id = 0;
  int retries = 3;
};
OBJWIRE_STRUCT(Extended, id, retries)

TEST(Codec, StructMayGainTrailingFields) {
  EXPECT_EQ(Decoded<Old>(Encoded(Extended{7, 9})).id, 7);
  EXPECT_EQ(Decoded<Extended>(Encoded(Old{7})).retries, 3);
  EXPECT_EQ(Decoded<Extended>(Encoded(Extended{7, 0})).retries, 0);
  EXPECT_EQ(Value::From(Extended{7, 9}).As<Old>().id, 7);
}

TEST(Codec, IntegersThatCouldBeMisreadHaveDifferentForms) {
  EXPECT_FALSE(SameWireForm(TypeOf<std::uint64_t>(), TypeOf<int>()));
  EXPECT_TRUE(SameWireForm(TypeOf<std::uint32_t>(), TypeOf<std::int64_t>()));
  EXPECT_ERROR(kBadArguments, "-1 does not fit uint32", Decoded<std::uint32_t>(Encoded(-1)));
}

TEST(Codec, ValueIsReadAsStockProtobufReadsAOneof) {
  const auto read = [](const string& members) {
    return Decoded<Value>(Encoded(Bytes(members.begin(), members.end())));
  };
  wire::Value number;
  number.set_int_value(7);
  wire::Value list;
  *list.mutable_list_value()->add_items() = number;
  EXPECT_EQ(read(list.SerializeAsString() + number.SerializeAsString()), Value(7));
  EXPECT_EQ(read(number.SerializeAsString() + list.SerializeAsString() + list.SerializeAsString()),
            Value(Value::List{7, 7}));
  EXPECT_ERROR(kProtocolError, "malformed", read(number.SerializeAsString() + "\xff"));
  const string item = number.SerializeAsString() + "\x08\x01";
  EXPECT_EQ(read("\x3a\x06\x0a\x04" + item), Value(Value::List{true}));
}

TEST(Codec, UnknownGroupIsPassedOver) {
  EXPECT_EQ(Decoded<int>("\x1b\x08\x05\x23\x24\x1c" + Encoded(7)), 7);
  EXPECT_ERROR(kProtocolError, "malformed", Decoded<int>("\x1b\x24" + Encoded(7)));
  EXPECT_ERROR(kProtocolError, "malformed", Decoded<int>(string(100'000, '\x1b')));
}

TEST(Codec, InvalidUtf8IsRefusedBothWays) {
  EXPECT_ERROR(kBadArguments, "UTF-8", Encoded(string("12345678\xc3")));
  EXPECT_ERROR(kBadArguments, "UTF-8", Decoded<string>(Encoded(Bytes{0xed, 0xa0, 0x80})));
}

TEST(Codec, NestingAndDecodedMemoryAreCapped) {
  Tree deep;
  for (int level = 1; level < kMaxNesting; ++level) deep = Tree{{deep}};
  const string at_limit = Encoded(deep);
  EXPECT_EQ(Decoded<Tree>(at_limit), deep);
  EXPECT_ERROR(kTooLarge, "nested", Encoded(Tree{{deep}}));
  EXPECT_ERROR(kTooLarge, "nested",
               Decoded<Tree>(Encoded(Bytes(at_limit.begin(), at_limit.end()))));
  EXPECT_ERROR(kTooLarge, "once decoded",
               Decoded<vector<std::pair<std::array<double, 1000>, int>>>(
                   Encoded(vector<string>(1'000'000))));
}

TEST(Signatures, MalformedDescriptionsAreRefused) {
  wire::Signature description = ToWire(internal::SignatureOf<vector<int>>());
  description.mutable_types(0)->mutable_fields(0)->set_type(99);
  EXPECT_ERROR(kProtocolError, "out of range", ForeignSignature(description));
  description.mutable_types(0)->clear_fields();
  EXPECT_ERROR(kProtocolError, "number of fields", ForeignSignature(description));
}

TEST(Frames, HandWrittenCallAgreesWithTheGeneratedClass) {
  EXPECT_TRUE(rc::check([](std::uint16_t id, std::uint64_t target, std::uint64_t chain) {
    const string arguments(*rc::gen::inRange(0, 40000), 'a');
    Buffer out;
    Write(CallFrame{.id = id,
                    .target = target,
                    .timeout_ms = 5,
                    .chain = chain,
                    .references = "\x07",
                    .arguments = arguments},
          out);
    const auto frame = Parse<wire::Frame>(out.view());
    RC_ASSERT(frame.call().id() == id && frame.call().target() == target &&
              frame.call().chain() == chain);
    RC_ASSERT(frame.call().references(0) == 7U && frame.call().arguments() == arguments);
    const string stock = frame.SerializeAsString();
    const FrameHeader header = ReadHeader(stock, stock.size()).value();
    RC_ASSERT(header.header_bytes + header.body_bytes == stock.size());
    const CallFrame read = ReadCall(std::string_view(stock).substr(header.header_bytes));
    RC_ASSERT(read.id == id && read.target == target && read.chain == chain &&
              read.timeout_ms == 5U && read.arguments == arguments);
  }));
}

TEST(Schemas, ThousandsOfFieldsOfOneNameAreNumbered) {
  const Type crowded{.kind = Kind::kStruct,
                     .fields = std::vector<Field>(5000, {"a", &TypeOf<int>()})};
  const Signature signature{&crowded, {}};
  EXPECT_THAT(SchemaOf({{"read", &signature, {}}}), ::testing::HasSubstr(" a5000 = 5000;"));
}

}  // namespace
}  // namespace objwire::proto
