// The one way in which a call runs a method.
#pragma once

#include "objwire/client/calls/call.h"

namespace objwire::calls {

// Decodes the arguments into the types that the method declares, runs it, and ends `call` with its
// result, at once or when the method replies. Interposers, such as a trace or a watch, come after
// the decoding and see the declared types too, so they cannot change what is accepted. A selector
// that is forwarded has no declared types, and gets Values.
//
// It runs the program's code, in the call's own scope and turn.
void Invoke(Call& call, const Ref& object);

// Ends `call` with a result, converted to the type that its sender asked for.
void AnswerWith(Call& call, const Type& type, void* value);

}  // namespace objwire::calls
