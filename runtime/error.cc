#include "objwire/runtime/error.h"

namespace objwire {

std::string_view ToString(Code code) {
  switch (code) {
    case Code::kRaised:
      return "raised";
    case Code::kBadArguments:
      return "bad_arguments";
    case Code::kNoSuchName:
      return "no_such_name";
    case Code::kNoSuchSelector:
      return "no_such_selector";
    case Code::kUnreachable:
      return "unreachable";
    case Code::kPeerLost:
      return "peer_lost";
    case Code::kGone:
      return "gone";
    case Code::kDeadline:
      return "deadline";
    case Code::kCancelled:
      return "cancelled";
    case Code::kDenied:
      return "denied";
    case Code::kOverloaded:
      return "overloaded";
    case Code::kTooLarge:
      return "too_large";
    case Code::kTooDeep:
      return "too_deep";
    case Code::kNameTaken:
      return "name_taken";
    case Code::kProtocolError:
      return "protocol_error";
    case Code::kMisuse:
      return "misuse";
  }
  return "unknown";
}

Error Error::Raised(std::string message, std::int64_t application_code) {
  Error error(Code::kRaised, std::move(message), Ran::kMaybe);
  error.application_code_ = application_code;
  return error;
}

Error Error::With(Code code) && {
  code_ = code;
  return std::move(*this);
}

Error Error::With(Ran ran) && {
  ran_ = ran;
  return std::move(*this);
}

Error Error::Within(std::string_view context) && {
  message_.insert(0, std::string(context) + ": ");
  return std::move(*this);
}

Error Error::AsRemote() && {
  remote_ = true;
  return std::move(*this);
}

}  // namespace objwire
