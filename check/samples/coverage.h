#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "check/running/input_sizes.h"
#include "toolkit/ir/model.h"

namespace onnxmill::internal {

// Keeps track of the axes along which a Softmax, a window or a scan has so far had one element.
// Such a node hides faults: an audio model that makes one frame of 400 samples gives that frame an
// attention weight of 1, whatever its queries are.
class Coverage {
 public:
  // `sizes` are those of the first sample. `model` must outlive this.
  Coverage(const Model& model, const DimsByInput& sizes);

  // Notes that a sample of these sizes was run.
  void Add(const DimsByInput& sizes);
  bool is_complete() const { return unexercised_.empty(); }

  // What a sample of these sizes would add.
  struct Gain {
    int64_t score = 0;
    bool is_greatest = true;  // No sizes could add more.
    std::string node;         // One that would have several elements, described.
  };
  Gain GainOf(const DimsByInput& sizes) const;

 private:
  struct WorkingAxis {
    const Node* node;
    const Value* operand;
    int64_t axis;
  };

  void AddAxesOf(const Node& node, ShapeAnalysis& shapes);
  void ForgetLongAxes(ShapeAnalysis& shapes);

  const Model& model_;
  std::vector<WorkingAxis> unexercised_;
};

}  // namespace onnxmill::internal
