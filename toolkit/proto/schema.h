#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "toolkit/ir/model.h"

// What the onnx library knows about operators, without its headers.
namespace onnxmill::internal {

// One version of one operator.
struct Signature {
  struct Slot {
    std::string name;
    // Slots with the same variable must have the same type. Such as "T", or "tensor(int64)".
    std::string type_variable;
    // As onnx spells them: "tensor(float)", "seq(tensor(float))".
    std::vector<std::string> allowed_types;
    bool optional = false;
    bool variadic = false;
    bool homogeneous = true;

    bool AllowsTensorOf(DataType type) const;
  };
  struct Parameter {
    std::string name;
    Attribute::Kind kind;
    bool required;
  };

  // The slot that an input or output falls into, or null.
  const Slot* input(int index) const;
  const Slot* output(int index) const;

  int since_version;
  bool deprecated;
  int min_inputs;
  int min_outputs;
  std::vector<Slot> inputs;
  std::vector<Slot> outputs;
  std::vector<Parameter> attributes;
};

// The newest version of the standard domain that we have schemas for.
int NewestOpset();

// Null for an operator that we don't know, which includes every one of an opset newer than ours.
const Signature* FindSignature(std::string_view op_type, int64_t opset,
                               std::string_view domain = "");
// At the opset that the node's model imports.
const Signature* FindSignature(const Node& node);

// Checks that the known operators, outside functions, have the inputs, outputs and attributes that
// their signature requires. Passes may rely on that.
absl::Status VerifySignatures(const Model& model);

// The lowest IR version that has these opsets.
int64_t IrVersionForOpsets(const std::vector<Opset>& opsets);

// Runs onnx's own inference for one node without subgraphs. `input_types` and `input_values` have
// an entry per input; a value is optional and should be small. Returns a type per output, unknown
// where onnx knows nothing or finds the node inconsistent.
std::vector<Type> InferOutputTypes(const Node& node, const std::vector<Type>& input_types,
                                   const std::vector<Tensor>& input_values);

}  // namespace onnxmill::internal
