#include "check/samples/sample.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_join.h"
#include "check/comparison/numbers.h"
#include "toolkit/base/status.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {
namespace {

const Type& TypeOf(const Value& input) {
  static const Type unknown;
  return input.declaration() ? input.declaration()->type : unknown;
}

// NumPy's habit of float64 and int64 should not stop anyone. Fractions are never cut off, though.
absl::StatusOr<Tensor> AsType(const Tensor& tensor, DataType type) {
  if (type == tensor.type() || type == DataType::kUndefined) return tensor;
  if (!IsNumber(type) || !IsNumber(tensor.type()))
    return ModelError("it holds ", TypeName(tensor.type()), ", not ", TypeName(type));
  MILL_ASSIGN_OR_RETURN(const std::vector<double> numbers, ReadNumbers(tensor));
  Tensor converted = MakeTensor(type, tensor.dims(), numbers);
  if (IsFloat(type)) return converted;
  MILL_ASSIGN_OR_RETURN(const std::vector<double> kept, ReadNumbers(converted));
  if (kept != numbers) return ModelError("its values don't fit ", TypeName(type));
  return converted;
}

}  // namespace

bool IsRequiredInput(const Value& input) {
  return !input.initializer() && !input.sparse_initializer() &&
         TypeOf(input).kind != Type::Kind::kOptional;
}

std::vector<const Value*> RequiredInputs(const Model& model) {
  std::vector<const Value*> inputs;
  for (const Value* input : model.graph().inputs()) {
    if (IsRequiredInput(*input)) inputs.push_back(input);
  }
  return inputs;
}

absl::StatusOr<std::vector<NamedTensor>> FeedsFor(const Model& model, const Sample& sample) {
  absl::flat_hash_map<std::string_view, std::vector<Tensor>> given;
  for (const NamedTensor& input : sample.inputs) given[input.name].push_back(input.tensor);
  std::vector<NamedTensor> feeds;
  for (const Value* input : model.graph().inputs()) {
    const std::vector<Tensor>& tensors = given[input->name()];
    if (tensors.empty() && IsRequiredInput(*input)) {
      std::vector<std::string> names = sample.unused;
      for (const NamedTensor& other : sample.inputs) names.push_back(other.name);
      return ModelError(sample.label, ": this sample has nothing for the input '", input->name(),
                        "', only for: ", absl::StrJoin(names, ", "));
    }
    for (const Tensor& tensor : tensors) {
      absl::StatusOr<Tensor> fitted = AsType(tensor, TypeOf(*input).innermost().element);
      MILL_RETURN_IF_ERROR(
          InContext(absl::StrCat(sample.label, ": input '", input->name(), "'"), fitted.status()));
      feeds.push_back({input->name(), *std::move(fitted)});
    }
  }
  return feeds;
}

}  // namespace onnxmill::internal
