// Emits 2048×2048 frames, 100 a second, for as many frames as it is told.
#include <objwire/objwire.h>

#include <algorithm>
#include <iostream>
#include <thread>

using Frame = objwire::Array<std::uint16_t>;

struct Camera {};

void Run(objwire::Self camera, int frames) {
  auto due = std::chrono::steady_clock::now();
  for (int number = 0; number < frames; ++number) {
    std::this_thread::sleep_until(due += std::chrono::milliseconds(10));
    Frame frame = Frame::For(objwire::ReadersOf(camera, "frame"), {2048, 2048});
    std::ranges::fill(frame.mutable_span(), number);  // A driver would read its sensor here.
    objwire::Emit(camera, "frame", frame);
  }
}

int main() {
  objwire::Define<Camera>("Camera")
      .Method("run:", &Run, {"frames"})
      .Event<Frame>("frame")
      .AllowLossless();
  auto node = objwire::Node::Connect();
  auto publication = node.Publish("camera", objwire::New<Camera>());
  std::cout << "ready\n" << std::flush;
  objwire::WaitForTermination();
}
