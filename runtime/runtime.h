// The whole object runtime. It needs no networking; docs/runtime.md is its manual.
#pragma once

// IWYU pragma: begin_exports
#include "objwire/runtime/array.h"
#include "objwire/runtime/call_scope.h"
#include "objwire/runtime/callback.h"
#include "objwire/runtime/class.h"
#include "objwire/runtime/coroutine.h"
#include "objwire/runtime/declare.h"
#include "objwire/runtime/define.h"
#include "objwire/runtime/error.h"
#include "objwire/runtime/exception.h"
#include "objwire/runtime/future.h"
#include "objwire/runtime/interface.h"
#include "objwire/runtime/interpose.h"
#include "objwire/runtime/invocation.h"
#include "objwire/runtime/object.h"
#include "objwire/runtime/observe.h"
#include "objwire/runtime/plugin.h"
#include "objwire/runtime/protocol.h"
#include "objwire/runtime/ref.h"
#include "objwire/runtime/type_of.h"
#include "objwire/runtime/value.h"
// IWYU pragma: end_exports
