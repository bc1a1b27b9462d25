// How a process that is a broker keeps its heap small.
#pragma once

#include <malloc.h>

namespace objwire::broker {

// Before any thread starts. Only glibc's first arena can be trimmed whole, and relaying seldom
// allocates.
inline void UseOneArena() { mallopt(M_ARENA_MAX, 1); }

// Gives back to the system what a burst of traffic has left free.
inline void TrimHeap() { malloc_trim(0); }

}  // namespace objwire::broker
