#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "toolkit/ir/builder.h"
#include "toolkit/ir/model.h"
#include "toolkit/rewrite/build.h"
#include "toolkit/shape/analysis.h"

namespace onnxmill::internal {

// What the adapters of one conversion share.
struct Conversion {
  ShapeAnalysis& shapes;
  int64_t target;
  std::vector<Node*> nodes;  // Those to convert, with the ones that adapters added.
  ConstantPool constants;
};

// Edits one node in place, so that it keeps its name and its outputs. What it builds goes before
// that node, must be in the spelling of opset(), and is converted in turn. When the editor goes, so
// does whatever only the node's former inputs needed.
class NodeEditor final : public GraphBuilder {
 public:
  NodeEditor(Node& node, Conversion& conversion);
  ~NodeEditor() override;

  // An editor of the node as it is now.
  NodeEditor Reopened() const { return {node, conversion_}; }

  Node& node;
  ShapeAnalysis& shapes() const { return conversion_.shapes; }
  // The opset in which to write, and the one at which the conversion will end.
  int64_t opset() const { return node.graph().model().opset(); }
  int64_t target() const { return conversion_.target; }

  // These read the inputs as they were when the editor was made.
  Value* input(int index) const { return index < std::ssize(inputs_) ? inputs_[index] : nullptr; }
  const Facts& in(int index) const { return conversion_.shapes.Of(input(index)); }
  // An initializer or a Constant node's value; else no tensor.
  Tensor ConstantInput(int index) const;
  std::optional<Dims> IntsInput(int index) const;
  std::optional<std::vector<double>> NumbersInput(int index) const;
  std::optional<double> ScalarInput(int index) const;
  const Facts& out(int index) const { return conversion_.shapes.Of(node.output(index)); }
  bool IsUsed(int output) const;

  Node* AddNode(Operation operation, std::vector<Value*> inputs,
                const std::vector<bool>& outputs) override;
  // The size of an axis of an input, as an int64 scalar.
  Value* AddSizeOf(int index, int64_t axis);
  // Has nodes that were added by other means converted too.
  void Adopt(const std::vector<Node*>& nodes);

  // Removes an attribute that the other opset lacks. Fails unless it is absent or has the value
  // that stands for that opset's behaviour.
  absl::Status DropAttribute(std::string_view name, int64_t neutral);
  absl::Status DropAttribute(std::string_view name, std::string_view neutral);
  void SetInput(int index, Value* value);
  void KeepInputs(int count);
  // The node becomes another operation with one output; its other outputs must be unused.
  absl::Status Become(Operation operation, const std::vector<Value*>& inputs);
  // The same, for a result that is already in the graph.
  absl::Status Yield(Value* result);
  // Moves the uses of one of the node's outputs, if it has that, to a value made by Add.
  void ReplaceOutput(int index, Value* replacement);

 private:
  Value* MakeConstant(Tensor tensor, std::string_view hint) override;

  Conversion& conversion_;
  std::vector<Value*> inputs_;
  std::vector<Value*> made_;
};

}  // namespace onnxmill::internal
