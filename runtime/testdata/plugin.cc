// Extends the class Host of method_test.cc, and then makes mistakes that must not throw through
// dlopen.
#include "objwire/runtime/runtime.h"

namespace {

bool loaded = false;

const objwire::Class kCategory =
    objwire::Extend("Host")
        .Method("value", [] { return 2; })
        .Method("greet:", [](const std::string& name) { return "hello, " + name; });
const objwire::Class kGuest = objwire::Define("Guest", "Host")
                                  .ClassMethod("load", [] { loaded = true; })
                                  .Method("loaded", [] { return loaded; });
const objwire::Class kClash = objwire::Define("Host");
const objwire::Class kTwice = objwire::Define("Twice").Method("a", [] {}).Method("a", [] {});
const objwire::Protocol kOnce = objwire::Protocol::Define("Once", {});
const objwire::Protocol kAgain = objwire::Protocol::Define("Once", {});

}  // namespace
