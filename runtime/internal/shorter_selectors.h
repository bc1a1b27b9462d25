// A method that has default arguments also answers the selectors that leave them out.
#pragma once

#include "objwire/runtime/internal/draft.h"

namespace objwire::internal {

// For "move:speed:" with one default, a method "move:". It sends the whole selector to its
// receiver, so that it follows overrides and interposers. A selector with no colons needs none.
std::vector<MethodDraft> ShorterMethods(const MethodDraft& whole);

// `selector` without its keywords after the first `count`. Without any, it loses its colon too.
std::string ShorterSelector(std::string_view selector, std::size_t count);

}  // namespace objwire::internal
