// The shared-memory rings: exact while the peer behaves, and in bounds once it scribbles.
#include <sys/mman.h>

#include <cstring>
#include <string>

#include "objwire/client/io/rings.h"
#include "objwire/tests/fuzz/fuzz.h"

namespace objwire::fuzz {

void Fuzz(std::string_view input) {
  using io::Rings;
  io::Descriptor memory;
  const auto writer = Rings::Create(memory);
  const auto reader = Rings::Attach(memory);
  const std::unique_ptr<char, decltype([](char* start) { munmap(start, Rings::kMemoryBytes); })>
      raw(static_cast<char*>(
          mmap(nullptr, Rings::kMemoryBytes, PROT_WRITE, MAP_SHARED, memory.get(), 0)));
  std::string unread;
  std::string into(2 * Rings::kRecordBytes, '\0');
  bool scribbled = false;
  Choices choices(input);
  for (int step = 0; step < 200 && !choices.done(); ++step) {
    if (const std::uint32_t action = choices.Below(4); action == 0) {
      const std::string bytes(1 + choices.Below(200'000), static_cast<char>(step));
      unread.append(bytes, 0, writer->Write(std::array{std::string_view(bytes)}).bytes);
    } else if (action == 1) {
      const std::size_t size = reader->Read(into).bytes;
      Require(scribbled || unread.compare(0, size, into, 0, size) == 0, "bytes arrive as written");
      unread.erase(0, size);
    } else if (action == 2) {
      Require(scribbled || reader->RequestWakeUp() == unread.empty(),
              "it sleeps only with nothing to read");
    } else {
      char* const line = raw.get() + std::size_t{64} * choices.Below(Rings::kMemoryBytes / 64);
      choices.Bytes(8).copy(line, 8);
      scribbled = true;
    }
  }
}

}  // namespace objwire::fuzz
