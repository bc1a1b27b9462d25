// Address arithmetic, for code that lays values out by their Types.
#pragma once

#include <cstddef>

namespace objwire::internal {

inline std::byte* At(void* base, std::size_t offset) {
  return static_cast<std::byte*>(base) + offset;
}
inline const std::byte* At(const void* base, std::size_t offset) {
  return static_cast<const std::byte*>(base) + offset;
}

inline std::size_t AlignUp(std::size_t offset, std::size_t alignment) {
  return (offset + alignment - 1) & ~(alignment - 1);
}

}  // namespace objwire::internal
