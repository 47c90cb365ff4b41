#ifndef PLUGIN_STAGESTOLOOPS_H
#define PLUGIN_STAGESTOLOOPS_H

#include "mlir/Pass/Pass.h"

/// `--plugin-stages-to-loops`: the simplest schedule. Each `kernel.stage`
/// becomes a nest of scalar loops, on one thread.
std::unique_ptr<mlir::Pass> createStagesToLoopsPass();

#endif // PLUGIN_STAGESTOLOOPS_H
