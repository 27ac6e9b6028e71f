#pragma once

#include "absl/status/status.h"
#include "passes/quantize/lowering.h"

// Quantizes the weight inside ONNX Runtime's Attention, which also computes the projections. The
// node becomes QAttention, or else a product followed by MultiHeadAttention.
namespace onnxmill::internal::ort {

bool SuitsQAttention(const Weight& weight, const WeightUse& use);
absl::Status LowerToQAttention(const Weight& weight, const WeightUse& use, Lowering& lowering);

// Whether the use is a product, or an Attention that can be split into one and MultiHeadAttention.
bool HasSeparateProduct(const WeightUse& use, ShapeAnalysis& shapes);
// As Lowering::ReplaceProduct, for any such use.
absl::Status ReplaceAnyProduct(const Weight& weight, const WeightUse& use, bool takes_bias,
                               Lowering& lowering, Lowering::Multiply multiply);

}  // namespace onnxmill::internal::ort
