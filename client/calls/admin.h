// The built-in selectors behind client/inspection.h. They run on workers, as any method does.
#pragma once

#include "objwire/runtime/imp.h"

namespace objwire::calls {

// Throws kNoSuchSelector unless `self` exports one of that name that is not built in.
Selector ExportedSelector(Self self, std::string_view name);

// For InstallBuiltins.
void DeclareAdminBuiltins();

}  // namespace objwire::calls
