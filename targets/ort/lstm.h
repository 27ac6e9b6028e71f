#pragma once

#include "passes/quantize/support.h"

// DynamicQuantizeLSTM, which the CPU provider has.
namespace onnxmill::internal::ort {

// Whether it can take the place of a node that computes in `type`, and is faster.
bool SuitsQuantizedLstm(const Node& node, DataType type);

absl::Status LowerToQuantizedLstm(Node& node, const Weight& of_input, const Weight& of_state,
                                  Lowering& lowering);

}  // namespace onnxmill::internal::ort
