// Names the processes that an array is made for, so that it reaches them with no copy.
//
//   auto frame = objwire::Array<std::uint16_t>::For(objwire::ReadersOf(camera, "frame"), {h, w});
//
// Each gives those of this moment, so ask again for each array.
#pragma once

#include "objwire/runtime/array.h"
#include "objwire/runtime/ref.h"

namespace objwire {

// The owner of the object behind a proxy: for an argument.
Readers ReadersOf(const Ref& proxy);
// Those who watch an event or property of an object of this process.
Readers ReadersOf(const Ref& object, std::string_view key);
// The sender of the remote call that this thread is serving.
Readers ReadersOfResult();

}  // namespace objwire
