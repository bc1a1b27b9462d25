// Everything that a program needs to define, publish and call objects.
#pragma once

// IWYU pragma: begin_exports
#include "objwire/client/description.h"
#include "objwire/client/hosted.h"
#include "objwire/client/inspection.h"
#include "objwire/client/node.h"
#include "objwire/client/queue.h"
#include "objwire/client/readers.h"
#include "objwire/client/stream.h"
#include "objwire/client/termination.h"
#include "objwire/runtime/runtime.h"
// IWYU pragma: end_exports
