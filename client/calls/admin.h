// The built-in selectors behind client/inspection.h. They run on workers, as any method does.
#pragma once

namespace objwire::calls {

// For InstallBuiltins.
void DeclareAdminBuiltins();

}  // namespace objwire::calls
