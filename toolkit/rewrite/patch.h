#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "toolkit/ir/builder.h"

namespace onnxmill::internal {

// An operand in a patch: a value of the graph, one that the patch will make, or omitted.
class Ref {
 public:
  Ref(Value* value = nullptr) : value_(value) {}  // NOLINT(google-explicit-constructor)
  explicit operator bool() const { return value_ || planned_ >= 0; }
  // Null unless the value is in the graph already.
  Value* existing() const { return value_; }

 private:
  friend class Patch;
  friend class PatchApplier;

  Value* value_;
  int planned_ = -1;
};

// A proposed change. Building one leaves the graph alone, so a pattern backs out by dropping it.
// Whatever the change leaves unused is erased, planned nodes too. Equal tensors from any patches
// of one run become one initializer, named after the first hint.
class Patch final : public OpBuilder<Ref> {
 public:
  Patch();
  Patch(Patch&&) noexcept;
  Patch& operator=(Patch&&) noexcept;
  ~Patch();

  std::vector<Ref> AddWithOutputs(Operation operation, std::vector<Ref> inputs,
                                  const std::vector<bool>& outputs) override;

  // `replacement` must equal `old` in type and shape, and must not be computed from it.
  void Replace(Value* old, Ref replacement);
  // Changes one operand of a node, whose results must stay what they were.
  void SetInput(const Node& node, int index, Ref operand);

 private:
  friend class PatchApplier;

  // A constant, or else a node.
  struct Step {
    Tensor constant;
    std::string hint;
    Operation operation;
    std::vector<Ref> inputs;
    std::vector<Ref> outputs;
  };
  struct Replacement {
    Value* old;
    Ref replacement;
  };
  struct Rewiring {
    Use use;
    Ref operand;
  };

  Ref MakeConstant(Tensor tensor, std::string_view hint) override;
  Ref Plan();

  std::vector<Step> steps_;
  std::vector<Replacement> replacements_;
  std::vector<Rewiring> rewirings_;
  int planned_count_ = 0;
};

}  // namespace onnxmill::internal
