// Assertions about objwire::Error.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

#include "objwire/runtime/error.h"

namespace objwire::testing {

inline ::testing::AssertionResult IsError(const Error& error, Code code, std::string_view part) {
  if (error.code() == code && error.message().find(part) != std::string::npos)
    return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure()
         << "got \"" << ToString(error.code()) << ": " << error.message() << "\", not \""
         << ToString(code) << ": ..." << part << "...\"";
}

template <class T>
::testing::AssertionResult Failed(const Result<T>& result, Code code, std::string_view part = "") {
  return result.ok() ? ::testing::AssertionFailure() << "it succeeded"
                     : IsError(result.error(), code, part);
}

}  // namespace objwire::testing

// The statement must throw an Error with this code, and with this text in its message.
#define EXPECT_ERROR(code, part, ...)                                                             \
  EXPECT_TRUE(::objwire::testing::Failed(::objwire::Try([&] { static_cast<void>(__VA_ARGS__); }), \
                                         ::objwire::Code::code, part))
