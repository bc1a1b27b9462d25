// The entry point that libFuzzer calls.
#include "objwire/tests/fuzz/fuzz.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    objwire::fuzz::Fuzz({reinterpret_cast<const char*>(data), size});
  } catch (const objwire::Error& refusal) {
    objwire::fuzz::Require(!refusal.message().empty(), "a refusal names its cause");
  }
  return 0;
}
