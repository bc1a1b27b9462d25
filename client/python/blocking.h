// Waiting without the GIL, and calling back into Python from the library's threads.
#pragma once

#include "objwire/client/python/convert.h"

namespace objwire::python {

using Seconds = std::optional<double>;

inline std::optional<Timeout> ToTimeout(Seconds seconds) {
  return seconds ? std::optional<Timeout>(std::chrono::duration<double>(*seconds)) : std::nullopt;
}

// Runs `body` without the GIL. If a signal's handler raises meanwhile, as Ctrl-C's does, its calls
// are cancelled and that is what this throws.
template <class Body>
auto Blocking(Seconds timeout, Body body) {
  // A served method's calls keep its own stop token; only the main thread gets signals anyway.
  static thread_local std::stop_source stop;
  std::optional<py::error_already_set> raised;
  PyThreadState* state = nullptr;
  const auto look_for_signals = [&] {
    Reacquire(state);
    if (!raised && PyErr_CheckSignals() != 0) raised.emplace();
    state = PyEval_SaveThread();
    if (raised) std::exchange(stop, {}).request_stop();
  };
  state = PyEval_SaveThread();
  auto result = Try([&] {
    const CallScope scope(
        {ToTimeout(timeout), CallScope::Active() ? std::stop_token() : stop.get_token()});
    const WhileWaiting waiting(std::ref(look_for_signals));
    return body();
  });
  Reacquire(state);
  if (raised) throw *std::move(raised);
  return std::move(result).value();
}

// `arguments` gives the callback's arguments under the GIL. What it raises is logged.
template <class Arguments>
void Notify(const Shared& callback, Arguments arguments) {
  std::optional<Gil> gil;
  if (!Try([&] { gil.emplace(); }).ok()) return;
  try {
    CallPython(callback.get(), arguments());
  } catch (py::error_already_set& raised) {
    ReportUnraisable(raised, callback.get());
  }
}

// Once `future` has ended, calls `done(convert(result), None)` or `done(None, exception)`.
template <class T, class Convert>
void Settle(Future<T>&& future, Shared done, Convert convert) {
  std::move(future).Then([done = std::move(done), convert](const Result<T>& result) {
    Notify(done, [&]() -> py::tuple {
      const Result<py::object> value = Try([&]() -> py::object {
        if constexpr (std::is_void_v<T>) {
          return result.value(), convert();
        } else {
          return convert(result.value());
        }
      });
      if (value.ok()) return py::make_tuple(value.value(), py::none());
      return py::make_tuple(py::none(), ToException(value.error()));
    });
  });
}

}  // namespace objwire::python
