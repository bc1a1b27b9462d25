// Payloads through the typed codec and the dynamic one. What is accepted must survive a round trip.
#include "objwire/proto/codec.h"
#include "objwire/runtime/runtime.h"
#include "objwire/tests/fuzz/fuzz.h"

namespace objwire::fuzz {

struct Sample {
  std::int8_t small = 0;
  std::uint64_t large = 0;
  std::string text;
  std::optional<std::vector<std::int32_t>> numbers;
  std::vector<std::vector<double>> grid;
  std::map<std::string, std::optional<float>> table;
  std::array<bool, 2> pair{};
  std::tuple<Bytes, std::chrono::nanoseconds> tuple;
  Value value;
  Ref object;
  std::vector<Sample> children;
  Array<std::uint16_t> frame;
  AnyArray any;
  std::vector<Bytes> chunks;
};
OBJWIRE_STRUCT(Sample, small, large, text, numbers, grid, table, pair, tuple, value, object,
               children, frame, any, chunks)

void Fuzz(std::string_view input) {
  const std::array<const Type*, 1> types = {&TypeOf<Sample>()};
  const auto recode = [&types](const proto::PayloadView& encoded) {
    Sample sample;
    const std::array<void*, 1> values = {&sample};
    proto::Decode(encoded, types, values.data());
    proto::Payload payload;
    proto::Encode(types, values.data(), payload);
    return payload;
  };
  const std::array<Ref, 1> references = {Class::Root().Send<Ref, "new">()};
  const std::array blocks = {proto::Block::Copy("\1\0\1\1"),
                             proto::Block::Copy(std::string(proto::Block::kLarge, 'b'))};
  (void)Try([&] { proto::InlineBlocks({input, references, blocks}, types); });
  (void)Try([&] { proto::DecodeDynamic({input, references, blocks}, types); });
  const proto::Payload once = recode({input, references, blocks});
  const Result<void> stable = Try([&] {
    Require(recode(once.view()).bytes.view() == once.bytes.view(),
            "a second round trip changes nothing");
    proto::DecodeDynamic(once.view(), types);
    proto::InlineBlocks(once.view(), types);
  });
  Require(stable.ok(), "both codecs read what was written");
}

}  // namespace objwire::fuzz
