#pragma once

#include "toolkit/ir/model.h"

// Before IR version 4 every initializer is listed as an input, yet counts as a constant; from 4 on,
// being listed makes it overridable. Each function keeps the meaning across that boundary, and
// returns whether it changed the model.
namespace onnxmill::internal {

// Moves to version 4, if the model is older.
bool AllowPlainInitializers(Model& model);

// To what the opsets, types and features in use need. Annotations that an older reader skips, such
// as the metadata of nodes, need nothing.
bool RaiseIrVersion(Model& model);
// The same, but it may also lower the version.
bool SetLowestIrVersion(Model& model);

}  // namespace onnxmill::internal
