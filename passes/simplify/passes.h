#pragma once

#include "toolkit/pass/pass.h"

// One pass per source file, which opens with its contract.
namespace onnxmill {

Pass RemoveDeadCodePass();
Pass LiftConstantsPass();
Pass RemoveIdentitiesPass();
Pass MergeConstantsPass();
Pass MergeRepeatsPass();

}  // namespace onnxmill
