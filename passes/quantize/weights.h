#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "toolkit/base/resources.h"
#include "toolkit/ir/model.h"
#include "toolkit/tensor/quantized.h"

namespace onnxmill::internal {

class BlockForm;

// A node that reads a weight, directly or through Identity, Cast and Transpose nodes.
struct WeightUse {
  enum class Kind {
    kProduct,      // The second operand of MatMul, Gemm or FusedMatMul.
    kAttention,    // The packed projections of a fused attention.
    kLookup,       // The table of a Gather of rows.
    kConvolution,  // The filter of Conv or ConvTranspose.
    kLayer,        // A weight of any other layer, such as an LSTM or a batched MatMul.
    kOther,
  };

  Kind kind;
  Node* node;
  // Whether the node's output channels, or the entries that it looks up, lie on another axis than
  // the weight's channels.
  bool crosswise = false;
};

// One weight with all its uses, in every graph. It is quantized for all of them or for none.
struct Weight {
  std::string name;
  std::string label;  // For notes.
  Value* initializer = nullptr;
  Tensor tensor;  // In the type that its uses compute in.
  int channel_axis = 0;
  std::vector<WeightUse> uses;
  // Why it stays in float, or empty.
  std::string refusal;
  // Set by the method.
  std::string format;  // For notes: "4 bits in blocks of 32".
  QuantizedMatrix quantized;
  // Only if `quantized` is Matrix() in blocks. A null form stands for the standard one.
  std::optional<BlockScheme> scheme;
  const BlockForm* form = nullptr;
  bool is_compensated = false;
  // Whether its products quantize their inputs to int8, in its own blocks.
  bool quantizes_input_blocks = false;
  // Whether each row of an int8 product's input gets a scale of its own.
  bool scales_input_rows = false;
  // Factors that cancel out, or no tensors: float [K, 1] for the matrix, and [K] for its inputs and
  // for what is looked up in it.
  struct {
    Tensor of_rows;
    Tensor of_inputs;
  } smoothing;

  bool Has(WeightUse::Kind kind) const;
  bool IsOnlyLookedUp() const;
  bool HasCrosswiseUse() const;
  // Whether it is a matrix that is only multiplied and looked up.
  bool IsMatrix() const;
  // For a weight of rank 2: [K, N], with a column for each channel.
  Tensor Matrix() const;
};

// What the use multiplies the rows of Matrix() by, along its last axis. Null for any other use.
const Value* ActivationOf(const WeightUse& use);

// The float initializers of rank 2 or more, in the model's order. Those that no method can
// quantize have a refusal. Reads no elements.
std::vector<Weight> FindWeights(const Model& model);

// Joins the matrices without a refusal that have the same elements and channels, as where an
// exporter stored a tied embedding once more, transposed.
absl::Status JoinTiedWeights(std::vector<Weight>& weights, Resources& resources);

// Refuses the tables that hold no embeddings, but scales or the sines of rotary positions.
absl::Status RefuseTablesOfFactors(std::vector<Weight>& weights, Resources& resources);

}  // namespace onnxmill::internal
