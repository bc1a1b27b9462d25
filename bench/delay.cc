#include "objwire/bench/delay.h"

#include <condition_variable>
#include <deque>
#include <iostream>
#include <thread>

#include "objwire/tests/support/raw_socket.h"

namespace objwire::bench {
namespace {

using testing::RawSocket;

// One direction of one connection.
void PassOnLate(const RawSocket& from, const RawSocket& to) {
  using std::chrono::steady_clock;
  std::mutex mutex;
  std::condition_variable arrived;
  std::deque<std::pair<steady_clock::time_point, std::string>> under_way;
  const std::jthread reader([&] {
    for (bool is_open = true; is_open;) {
      std::string bytes = from.ReadSome();
      is_open = !bytes.empty();
      const std::lock_guard lock(mutex);
      under_way.emplace_back(steady_clock::now() + std::chrono::milliseconds(25), std::move(bytes));
      arrived.notify_one();
    }
  });
  for (;;) {
    std::unique_lock lock(mutex);
    arrived.wait(lock, [&] { return !under_way.empty(); });
    const auto [due, bytes] = std::move(under_way.front());
    under_way.pop_front();
    lock.unlock();
    if (bytes.empty()) return;
    std::this_thread::sleep_until(due);
    to.Write(bytes);
  }
}

}  // namespace

void RelayWithDelay(const std::string& target) {
  const RawSocket listener = RawSocket::Listen();
  std::cout << listener.address() << '\n' << std::flush;
  for (;;) {
    const auto client = std::make_shared<RawSocket>(listener.Accept());
    const auto server = std::make_shared<RawSocket>(RawSocket::Connect(target));
    std::thread([client, server] { PassOnLate(*client, *server); }).detach();
    std::thread([client, server] { PassOnLate(*server, *client); }).detach();
  }
}

}  // namespace objwire::bench
