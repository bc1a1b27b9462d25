// Arrays within one process: their memory, and what they convert to.
#include <sys/wait.h>
#include <unistd.h>

#include <complex>

#include "objwire/runtime/runtime.h"
#include "objwire/tests/support/errors.h"

namespace objwire {
namespace {

using ::testing::ElementsAre;
using List = Value::List;

TEST(Arrays, CopiesShareTheirElementsUntilOneIsChanged) {
  for (const std::size_t columns : {3, 100'000}) {
    Array<std::int32_t> first({2, columns});
    EXPECT_EQ(first[2 * columns - 1], 0);
    const std::int32_t* const original = first.mutable_data();
    const Array<std::int32_t> second = first;
    EXPECT_EQ(second.data(), original);
    first.mutable_span()[1] = 7;
    EXPECT_EQ(second[1], 0);
    EXPECT_NE(first, second);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(first.data()) % 64, 0U);
  }
}

TEST(Arrays, ShapeMustAccountForTheElements) {
  const auto six = Array<double>::Adopt({1, 2, 3, 4, 5, 6});
  EXPECT_EQ(ToString(six.Reshaped({2, 3})), "float64[2, 3]");
  EXPECT_ERROR(kBadArguments, "needs 64 bytes, but has 48", six.Reshaped({2, 4}));
  EXPECT_ERROR(kTooLarge, "overflows", Array<double>({1ULL << 32, 1ULL << 32}));
  EXPECT_ERROR(kTooLarge, "overflows", Array<double>({0, 1ULL << 62}));
  EXPECT_ERROR(kTooLarge, "64 dimensions", Array<bool>(Extents(65, 1)));
  EXPECT_EQ(Array<std::complex<float>>(Extents()).size(), 1U);
  EXPECT_TRUE(Array<float>({4, 0}).empty());
}

TEST(Arrays, ConvertToListsAndBackButNeverToAnotherDtype) {
  const auto grid = Value(List{List{1, 2}, List{3, 4}}).As<Array<std::uint8_t>>();
  EXPECT_THAT(grid.shape(), ElementsAre(2, 2));
  EXPECT_THAT(Value(grid).As<std::vector<std::vector<double>>>(),
              ElementsAre(ElementsAre(1, 2), ElementsAre(3, 4)));
  EXPECT_THAT(Value(grid.Reshaped({4})).As<Bytes>(), ElementsAre(1, 2, 3, 4));
  EXPECT_EQ(Value(grid).As<AnyArray>().bytes().data(), grid.bytes().data());
  EXPECT_ERROR(kBadArguments, "uint8[2, 2] does not fit ndarray<uint16>",
               Value(grid).As<Array<std::uint16_t>>());
  EXPECT_ERROR(kBadArguments, "equally long", Value(List{List{1, 2}, List{3}}).As<Array<int>>());
  EXPECT_ERROR(kBadArguments, "300 does not fit", Value(List{300}).As<Array<std::uint8_t>>());
  EXPECT_ERROR(kBadArguments, "0.5 does not fit",
               Value(Array<double>::Adopt({0.5})).As<std::vector<int>>());
  EXPECT_ERROR(kTooLarge, "take it as an Array",
               Value(Array<int>({1ULL << 40, 0})).As<std::vector<std::vector<int>>>());
}

TEST(Arrays, SharedMemoryIsUsedAgainOnlyForTheSameReaders) {
  constexpr std::size_t kSize = 1 << 20;
  const auto address_for = [](std::vector<std::uint64_t> readers) -> const void* {
    return Array<char>::For(Readers(std::move(readers)), {kSize}).data();
  };
  const void* const first = address_for({1, 2});
  EXPECT_EQ(address_for({2, 1}), first);
  EXPECT_NE(address_for({1}), first);
  EXPECT_NE(address_for({1, 2, 3}), first);
  EXPECT_NE(address_for({}), first);
}

TEST(Arrays, ForkedChildChangesOnlyItsOwnCopy) {
  auto array = Array<char>::For(Readers({1}), {1 << 20});
  array.mutable_data()[0] = 'p';
  const pid_t child = fork();
  if (child == 0) {
    array.mutable_data()[0] = 'c';
    _exit(0);
  }
  ASSERT_EQ(waitpid(child, nullptr, 0), child);
  EXPECT_EQ(array[0], 'p');
}

TEST(Blocks, CopyIsWholeAtEveryAlignmentAndShortStepsAreForTheSlowOnes) {
  constexpr std::size_t kSize = 10'001;
  constexpr std::size_t kApart = std::size_t{3} * 4096;
  for (std::size_t ahead = 0; ahead < 70; ++ahead) {
    std::string memory(2 * kApart, '\0');
    for (std::size_t n = 0; n < kSize; ++n) memory[n] = static_cast<char>(1 + n % 127);
    char* const to = &memory[kApart + ahead];
    internal::CopyLarge(to, {memory.data(), kSize});
    ASSERT_EQ(memory.substr(kApart + ahead, kSize + 1), memory.substr(0, kSize + 1));
    EXPECT_EQ(internal::BestCopyStep(to, memory.data()) < kSize, ahead > 0 && ahead < 64);
  }
}

}  // namespace
}  // namespace objwire
