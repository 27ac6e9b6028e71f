#include "passes/simplify/operators.h"

#include <algorithm>

#include "toolkit/proto/schema.h"
#include "toolkit/rewrite/match.h"

namespace onnxmill::internal {

bool IsDeterministic(const Node& node) {
  if (!node.subgraphs().empty()) return false;
  if (node.domain() == kMicrosoftDomain) {
    return node.op_type() == "Gelu" || node.op_type() == "RotaryEmbedding" ||
           node.op_type() == "MatMulNBits" || node.op_type() == "GatherBlockQuantized";
  }
  if (node.Is("Dropout")) return !node.input(2) || ScalarOf(node.input(2)) == 0;
  if (node.op_type().starts_with("Random") || node.IsAnyOf({"Bernoulli", "Multinomial"}))
    return false;
  return node.is_standard() && FindSignature(node) != nullptr;
}

bool OutputsContainer(const Node& node, ShapeAnalysis& shapes) {
  return std::ranges::any_of(node.outputs(), [&](const Value* output) {
    return output->is_graph_output() && shapes.Of(output).container;
  });
}

bool IsUnaryElementwise(const Node& node) {
  return node.IsAnyOf({"Abs",        "Cast",      "Ceil",     "Cos",         "Elu",       "Erf",
                       "Exp",        "Floor",     "Gelu",     "HardSigmoid", "HardSwish", "IsInf",
                       "IsNaN",      "LeakyRelu", "Log",      "Mish",        "Neg",       "Not",
                       "Reciprocal", "Relu",      "Round",    "Selu",        "Sigmoid",   "Sign",
                       "Sin",        "Softplus",  "Softsign", "Sqrt",        "Tanh"});
}

bool IsBroadcastingElementwise(const Node& node) {
  return node.input_count() >= 2 &&
         node.IsAnyOf({"Add", "And", "Div", "Equal", "Greater", "GreaterOrEqual", "Less",
                       "LessOrEqual", "Max", "Min", "Mod", "Mul", "Or", "Pow", "Sub", "Sum",
                       "Where", "Xor"});
}

}  // namespace onnxmill::internal
