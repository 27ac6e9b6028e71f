#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "passes/target.h"
#include "targets/ort/kernel_table.h"
#include "toolkit/proto/schema.h"

namespace onnxmill::internal::ort {

// The element types of a node's operands, by position. An undefined one suits any kernel.
struct OperandTypes {
  explicit OperandTypes(const Node& node)
      : inputs(node.input_count()), outputs(node.output_count()) {}

  std::vector<DataType> inputs;
  std::vector<DataType> outputs;
};

OperandTypes TypesOf(const Node& node, ShapeAnalysis& shapes);

// Whether these kernels take this version of an operator with these types.
bool Serves(const KernelRow& row, const Signature& signature, const OperandTypes& types);

// What ONNX Runtime can run with one provider. As the runtime does, it falls back from a GPU on the
// CPU, there from float16 on float32, and from a missing kernel on the operator's definition.
// Where it can't tell, as for a custom operator or an unknown type, it takes the node to run.
class Kernels : public KernelSupport {
 public:
  explicit Kernels(Provider provider) : provider_(provider) {}

  bool HasOperator(std::string_view op_type, int64_t opset) const override;
  const Node* FindNodeLostAt(int64_t opset, const Model& model,
                             ShapeAnalysis& shapes) const override;
  RuntimeNeeds Check(const Model& model, ShapeAnalysis& shapes) const override;
  std::vector<Obstacle> FindObstacles(const Model& model, ShapeAnalysis& shapes) const override;

  // Whether every release that loads the model's opset has a kernel for exactly these types.
  bool AlwaysHasKernel(const Node& node, const OperandTypes& types) const;

 private:
  Provider provider_;
};

}  // namespace onnxmill::internal::ort
