// Stands in for libFuzzer in the ordinary build: runs each line of a file of inputs in hex.
#include <cstdint>
#include <fstream>
#include <iostream>
#include <string>
#include <vector>

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

int main(int argc, char** argv) {
  std::ifstream corpus(argc == 2 ? argv[1] : "");
  int count = 0;
  for (std::string line; std::getline(corpus, line); ++count) {
    std::vector<std::uint8_t> input(line.size() / 2);
    for (std::size_t i = 0; i < input.size(); ++i)
      input[i] = std::stoi(line.substr(2 * i, 2), nullptr, 16);
    LLVMFuzzerTestOneInput(input.data(), input.size());
  }
  std::cout << "replayed " << count << " inputs\n";
  return count > 0 ? 0 : 1;
}
