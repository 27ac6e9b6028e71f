#pragma once

#include "toolkit/pass/pass.h"

namespace onnxmill::internal::openvino {

// OpenVINO refuses an If whose branches give results of different ranks. Often the ranks agree
// again a few nodes later, as after a broadcast. This moves those nodes into both branches:
//
//   Expand(If(a, b))  ->  If(Expand(a), Expand(b))
Pass EqualizeBranchRanksPass();

}  // namespace onnxmill::internal::openvino
