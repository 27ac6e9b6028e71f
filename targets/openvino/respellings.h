#pragma once

#include "toolkit/pass/pass.h"

namespace onnxmill::internal::openvino {

// Equal spellings of what OpenVINO refuses or gets wrong.
Pass RespellPass();

// Whether this is a DequantizeLinear in blocks that OpenVINO refuses.
bool NeedsWholeBlocks(const Node& node, ShapeAnalysis& shapes);

}  // namespace onnxmill::internal::openvino
