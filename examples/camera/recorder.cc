// Takes every frame of the camera. It prints each hundredth, and anything that is amiss.
#include <objwire/objwire.h>

#include <iostream>

using Frame = objwire::Array<std::uint16_t>;

int main() {
  auto node = objwire::Node::Connect();
  int recorded = 0;
  const auto record = [&recorded](const objwire::UpdateOf<Frame>& update) {
    if (update.gap) std::cout << "frames may have been lost\n" << std::flush;
    if (!update.value) return;
    const Frame& frame = *update.value;  // It lies in the camera's own memory.
    if (++recorded % 100 == 0)
      std::cout << recorded << " frames; the last shows " << frame[frame.size() - 1] << '\n'
                << std::flush;
  };
  auto watch =
      node.Watch<Frame>(node.WaitFor("camera"), "frame", record, objwire::Delivery::kLossless);
  std::cout << "ready\n" << std::flush;
  objwire::WaitForTermination();
}
