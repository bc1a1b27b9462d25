#include "objwire/client/cli/npy.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <format>
#include <regex>

#include "objwire/runtime/text.h"

namespace objwire::cli {
namespace {

constexpr std::string_view kNpyMagic = "\x93NUMPY";

Error NotNpy(const std::string& why) { return {Code::kBadArguments, why}; }

// Such as "u2": NumPy's letter for the kind is the first of its name.
std::string TypeCode(Dtype dtype) { return ToString(dtype)[0] + std::to_string(SizeOf(dtype)); }

std::string HeaderEntry(const std::string& header, const std::string& key,
                        const std::string& value) {
  std::smatch found;
  if (!std::regex_search(header, found, std::regex("['\"]" + key + "['\"]\\s*:\\s*" + value)))
    throw NotNpy(key == "descr" ? "its elements are records, not numbers"
                                : "its header has no " + key);
  return found[1];
}

Extents ReadShape(const std::string& lengths) {
  Extents shape;
  const std::regex digits("\\d+");
  for (auto next = std::sregex_iterator(lengths.begin(), lengths.end(), digits);
       next != std::sregex_iterator(); ++next) {
    const std::string text = next->str();
    if (std::from_chars(text.data(), text.data() + text.size(), shape.emplace_back()).ec !=
        std::errc())
      throw NotNpy("its shape overflows");
  }
  return shape;
}

// From the layout in which the first index varies fastest.
AnyArray FromFortranOrder(const AnyArray& stored) {
  const Extents& shape = stored.shape();
  const std::size_t size = SizeOf(stored.dtype());
  AnyArray array = AnyArray::For({}, stored.dtype(), shape);
  char* const into = array.mutable_bytes().data();
  for (std::size_t from = 0; from < stored.size(); ++from) {
    std::size_t to = 0;
    for (std::size_t rest = from; const std::size_t length : shape) {
      to = to * length + rest % length;
      rest /= length;
    }
    std::memcpy(into + to * size, stored.bytes().data() + from * size, size);
  }
  return array;
}

}  // namespace

AnyArray ReadNpy(std::string_view file) {
  constexpr std::size_t kLongestHeader = 4096;
  if (file.starts_with("PK")) throw NotNpy("it is an archive, such as .npz; give one .npy from it");
  if (!file.starts_with(kNpyMagic) || file.size() < 12) throw NotNpy("it is not a .npy file");
  const std::size_t start = file[6] == 1 ? 10 : 12;
  std::uint32_t length = 0;
  std::memcpy(&length, file.data() + 8, start - 8);
  if (length > kLongestHeader || length > file.size() - start)
    throw NotNpy("its header is cut short, or too long");
  const std::string header(file.substr(start, length));
  const std::string code = HeaderEntry(header, "descr", "['\"]([^'\"]+)");
  auto dtype = Dtype::kBool;
  while (code.substr(1) != TypeCode(dtype)) {
    if (dtype == Dtype::kComplex128)
      throw NotNpy("an array cannot hold its dtype, " + Printable(code));
    dtype = static_cast<Dtype>(static_cast<int>(dtype) + 1);
  }
  AnyArray array(dtype, ReadShape(HeaderEntry(header, "shape", R"(\(([\d,\sL]*)\))")),
                 internal::Block::Copy(file.substr(start + length)));
  if (code[0] == '>') {
    const std::size_t width = SizeOf(dtype) / (code[1] == 'c' ? 2 : 1);
    for (std::span<char> rest = array.mutable_bytes(); !rest.empty(); rest = rest.subspan(width))
      std::ranges::reverse(rest.first(width));
  }
  return HeaderEntry(header, "fortran_order", "(True|False)") == "True" ? FromFortranOrder(array)
                                                                        : array;
}

std::string NpyHeader(const AnyArray& array, std::optional<std::size_t> stacked) {
  std::string header =
      "{'descr': '<" + TypeCode(array.dtype()) + "', 'fortran_order': False, 'shape': (";
  if (stacked) header += std::format("{:20},", *stacked);
  for (const std::size_t length : array.shape()) header += std::to_string(length) + ",";
  header += "), }";
  // The data starts on a multiple of 64.
  header.append(63 - (header.size() + 10) % 64, ' ').push_back('\n');
  return std::string(kNpyMagic) + '\1' + '\0' + static_cast<char>(header.size() & 0xff) +
         static_cast<char>(header.size() >> 8) + header;
}

}  // namespace objwire::cli
