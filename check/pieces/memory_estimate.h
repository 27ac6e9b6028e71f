#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "check/pieces/running_order.h"
#include "check/running/input_sizes.h"

namespace onnxmill::internal {

// What the values and nodes of a main graph take in ONNX Runtime on the CPU, in bytes.
class MemoryEstimate {
 public:
  // For a run on inputs of these sizes, as the model is written.
  static MemoryEstimate OfRun(const RunningOrder& order, const DimsByInput& sizes);
  // For only loading the model. At default settings, weights are also copied into packed form, and
  // what is computed from them alone becomes a weight too.
  static MemoryEstimate OfLoad(const RunningOrder& order, bool at_default_settings);

  // A weight is taken for as long as the session is open, any other value only during a run.
  static bool IsWeight(const Value& value);
  int64_t Of(const Value& value) const { return bytes_[value.id()]; }
  // The node itself, with the weights in its attributes and subgraphs.
  int64_t OfNode(const Node& node) const;
  // What its kernel needs only while it runs.
  int64_t ScratchOf(const Node& node) const;
  // Whether it is known to be a tensor, of which type. Nothing else can pass between pieces.
  bool IsTensor(const Value& value) const { return is_tensor_[value.id()]; }

 private:
  MemoryEstimate(const RunningOrder& order, const DimsByInput* sizes, bool packs_weights);
  int64_t OfWeight(DataType type, int64_t bytes) const;
  int64_t OfAttributes(const Node& node) const;
  int64_t OfInitializer(const Value& value) const;

  bool is_run_;
  bool packs_weights_;
  std::vector<int64_t> bytes_;  // By Value::id, as is the next.
  std::vector<bool> is_tensor_;
  absl::flat_hash_map<const Node*, int64_t> folded_bytes_;
};

}  // namespace onnxmill::internal
