// How a send fails. An Error is thrown by Send, and is a value in a Result from TrySend.
#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

namespace objwire {

class Value;

// The numbers are part of the wire protocol.
enum class Code : std::uint8_t {
  kRaised = 1,      // The method threw; see Error::application_code.
  kBadArguments,    // An argument or the result does not fit the signature.
  kNoSuchName,      // Nobody has published the name.
  kNoSuchSelector,  // The object does not recognize, or does not export, the selector.
  kUnreachable,     // No connection could be made.
  kPeerLost,        // The connection ended while the call was under way.
  kGone,            // The object was withdrawn, or its connection ended earlier.
  kDeadline,
  kCancelled,
  kDenied,
  kOverloaded,  // A queue is full; try again later.
  kTooLarge,    // A message is past the limit of size or nesting.
  kTooDeep,     // Calls are nested past the limit.
  kNameTaken,
  kProtocolError,  // The peer broke the wire protocol.
  kMisuse,         // The program used the API wrongly.
};

// Such as "no_such_name", as in JSON and metrics.
std::string_view ToString(Code code);

// Whether the method ran decides whether it is safe to call it again.
enum class Ran : bool { kNo, kMaybe };

class Error : public std::exception {
 public:
  Error(Code code, std::string message, Ran ran = Ran::kNo)
      : message_(std::move(message)), code_(code), ran_(ran) {}

  // For a method to throw: callers get `application_code` back, locally and remotely.
  static Error Raised(std::string message, std::int64_t application_code = 0);

  // The exception being handled. Anything but an Error becomes kRaised.
  static Error Current();

  Code code() const { return code_; }
  std::int64_t application_code() const { return application_code_; }
  // The name of the type that the method threw, such as "std::out_of_range"; empty for an Error.
  std::string_view exception_type() const;
  // A Map if that type was declared with OBJWIRE_EXCEPTION, or is a std::system_error; else nil.
  const Value& exception_fields() const;
  const std::string& message() const { return message_; }
  const char* what() const noexcept override { return message_.c_str(); }
  // Of the send that the message names. What a local method throws reaches its sender unchanged.
  bool may_have_run() const { return ran_ == Ran::kMaybe; }

  // True if it reports the end of a remote call, as opposed to having been thrown here.
  bool remote() const { return remote_; }

  Error With(Code code) &&;
  Error With(Ran ran) &&;
  // Puts `context` and a colon before the message.
  Error Within(std::string_view context) &&;
  Error AsRemote() &&;
  Error WithException(std::string type, Value fields) &&;

 private:
  struct Exception;

  std::shared_ptr<const Exception> exception_;
  std::string message_;
  std::int64_t application_code_ = 0;
  Code code_;
  Ran ran_;
  bool remote_ = false;
};

// A T or an Error. Reading the value of a failed Result throws its Error.
template <class T>
class [[nodiscard]] Result {
 public:
  Result(T value) : state_(std::in_place_index<0>, std::move(value)) {}
  Result(Error error) : state_(std::in_place_index<1>, std::move(error)) {}

  bool ok() const { return state_.index() == 0; }
  const Error& error() const { return std::get<1>(state_); }

  const T& value() const& {
    if (!ok()) throw Error(error());
    return std::get<0>(state_);
  }
  T value() && {
    if (!ok()) throw Error(error());
    return std::get<0>(std::move(state_));
  }

 private:
  std::variant<T, Error> state_;
};

template <>
class [[nodiscard]] Result<void> {
 public:
  Result() = default;
  Result(Error error) : error_(std::move(error)) {}

  bool ok() const { return !error_; }
  const Error& error() const { return error_.value(); }
  void value() const {
    if (error_) throw Error(*error_);
  }

 private:
  std::optional<Error> error_;
};

// Runs `function` and returns what it returned or threw.
template <class F, class R = decltype(std::declval<F>()())>
Result<R> Try(F&& function) {
  try {
    if constexpr (std::is_void_v<R>) {
      function();
      return {};
    } else {
      return function();
    }
  } catch (...) {
    return Error::Current();
  }
}

}  // namespace objwire
