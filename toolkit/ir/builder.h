#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "toolkit/ir/graph.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {

// How every pass makes nodes and constants. This is x * 0.5 + y:
//
//   builder.Add({"Add"}, {builder.Add({"Mul"}, {x, builder.Scalar(type, 0.5)}), y})
//
// A GraphBuilder carries such calls out at once. A Patch (toolkit/rewrite/patch.h) records them,
// and has a GraphBuilder carry them out if it is applied. `Operand` stands for a value, and is
// false for one that is omitted. toolkit/rewrite/build.h spells common operators for either.
template <typename Operand>
class OpBuilder {
 public:
  // `outputs` has an entry per output; false omits it.
  virtual std::vector<Operand> AddWithOutputs(Operation operation, std::vector<Operand> inputs,
                                              const std::vector<bool>& outputs) = 0;
  // Adds a node with one output, and returns that.
  Operand Add(Operation operation, std::vector<Operand> inputs) {
    return AddWithOutputs(std::move(operation), std::move(inputs), {true})[0];
  }

  // An initializer, named after `hint`.
  Operand Constant(Tensor tensor, std::string_view hint = "") {
    return MakeConstant(std::move(tensor), hint);
  }
  Operand Scalar(DataType type, double value) {
    return Constant(MakeScalar(type, value), "scalar");
  }
  // An int64 scalar, and an int64 vector.
  Operand Int(int64_t value) { return Constant(MakeInts({value}).Reshaped({}), "int"); }
  Operand Ints(const Dims& values) { return Constant(MakeInts(values), "ints"); }

 protected:
  OpBuilder() = default;
  OpBuilder(const OpBuilder&) = default;
  OpBuilder& operator=(const OpBuilder&) = default;
  ~OpBuilder() = default;

  virtual Operand MakeConstant(Tensor tensor, std::string_view hint) = 0;
};

// The initializers that builders have made, so that a graph gets each tensor once. It must not
// outlast the pass, after which erased values are freed.
using ConstantPool = absl::flat_hash_map<std::pair<const Graph*, Tensor>, Value*>;

// Adds to one graph, under names that are new to the model. It imports an operator's domain if the
// model lacks it, and leaves off omitted inputs at the end of a list.
class GraphBuilder : public OpBuilder<Value*> {
 public:
  // Nodes go before `before`, or else at the end. With the prefix "/norm/", a Mul is named
  // "/norm/Mul" and its output "/norm/Mul_output". Without a pool, each constant is a new one.
  explicit GraphBuilder(Graph& graph, Node* before = nullptr, std::string prefix = "",
                        ConstantPool* pool = nullptr);
  GraphBuilder(const GraphBuilder&) = default;
  virtual ~GraphBuilder() = default;

  void set_prefix(std::string prefix) { prefix_ = std::move(prefix); }

  virtual Node* AddNode(Operation operation, std::vector<Value*> inputs,
                        const std::vector<bool>& outputs);
  std::vector<Value*> AddWithOutputs(Operation operation, std::vector<Value*> inputs,
                                     const std::vector<bool>& outputs) final;
  // Like Add, for a result that users will look for by name. Given "x_quantized", the output takes
  // that name and the node "x_quantized/QuantizeLinear".
  Value* AddNamed(std::string_view name, Operation operation, std::vector<Value*> inputs);

 protected:
  Value* MakeConstant(Tensor tensor, std::string_view hint) override;

 private:
  Node* Insert(Operation operation, std::vector<Value*> inputs);

  Graph& graph_;
  Node* before_;
  std::string prefix_;
  ConstantPool* pool_;
};

}  // namespace onnxmill::internal
