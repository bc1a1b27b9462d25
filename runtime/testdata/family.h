// A fresh base, child and grandchild class for each test, with an instance of each.
#pragma once

#include <gtest/gtest.h>

#include "objwire/runtime/runtime.h"

namespace objwire::testing {

template <int kNumber>
inline constexpr auto kReturns = [] { return kNumber; };

inline std::string FreshName() {
  static int count = 0;
  return "Fresh" + std::to_string(++count);
}

inline int ValueOf(const Ref& object) { return object.Send<int, "value">(); }

// The base answers `value` with 1, and `other` with 2.
class Family : public ::testing::Test {
 protected:
  const Class base_ = Define(FreshName()).Method("value", kReturns<1>).Method("other", kReturns<2>);
  const Class child_ = Define(FreshName(), base_);
  const Class grandchild_ = Define(FreshName(), child_);
  const Ref a_base_ = base_.Send<Ref, "new">();
  const Ref a_child_ = child_.Send<Ref, "new">();
  const Ref a_grandchild_ = grandchild_.Send<Ref, "new">();
};

}  // namespace objwire::testing
