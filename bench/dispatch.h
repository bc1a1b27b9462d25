// Times sends within one process.
#pragma once

namespace objwire::bench {

// Prints one JSON line for each workload.
void MeasureDispatch();

}  // namespace objwire::bench
