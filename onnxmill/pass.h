#pragma once

#include "onnxmill/graph.h"

namespace onnxmill {

namespace internal {
struct Proposal;
}  // namespace internal

// A change that a pattern proposes. Building one leaves the graph alone.
class Patch {
 public:
  // A value of the graph, or one that the patch will make.
  class Operand {
   public:
    Operand(Value value = {}) : value_(value) {}  // NOLINT(google-explicit-constructor)

   private:
    friend class Patch;
    Value value_;
    int planned_ = -1;
  };

  // What is proven of a value: kUndefined and nothing where that is not known, and -1 for a size
  // that is not constant.
  DataType TypeOf(Value value) const;
  std::optional<std::vector<int64_t>> ShapeOf(Value value) const;
  // These are as in Graph.
  std::optional<std::vector<Size>> SizesOf(Value value) const;
  int64_t opset() const;
  std::string target() const;
  bool TargetHas(std::string_view op) const;

  Operand Constant(const Tensor& tensor);
  Operand Add(std::string_view op, const std::vector<Operand>& inputs,
              const Attributes& attributes = {});
  // For a node with several outputs.
  std::vector<Operand> AddNode(std::string_view op, const std::vector<Operand>& inputs,
                               const Attributes& attributes, int outputs);
  // `replacement` must equal `old` in type and shape, and must not be computed from it.
  void Replace(Value old, Operand replacement);
  // Drops the patch, and gives the reason in the job's report.
  void Decline(std::string reason);

 private:
  friend struct internal::Access;
  explicit Patch(internal::Proposal* proposal) : proposal_(proposal) {}
  Operand Plan();

  internal::Proposal* proposal_;
};

// `match` sees every node of the operator, at any depth, and again after a change nearby. It
// declines by replacing nothing. Names, other uses and dead nodes are taken care of. Like the
// built-in ones, it leaves alone a model whose opset is below 7, or newer than onnxmill knows.
struct Pattern {
  std::string name;
  std::string op;
  std::function<void(Node node, Patch& patch)> match;
  // As for a Pass.
  bool repeats = false;
};

// `run` edits the main graph at will.
struct Pass {
  std::string name;
  std::function<absl::Status(Graph graph)> run;
  // Whether it also takes part in every round of simplification, until nothing changes any more. It
  // then sees what folding brings to light, and must make no edit once its work is done.
  bool repeats = false;
};

}  // namespace onnxmill
