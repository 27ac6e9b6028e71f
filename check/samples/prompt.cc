#include "check/samples/prompt.h"

#include <algorithm>

#include "toolkit/tensor/values.h"

namespace onnxmill::internal {
namespace {

const Tensor* Find(const Sample& sample, std::string_view name) {
  const auto found = std::ranges::find(sample.inputs, name, &NamedTensor::name);
  return found == sample.inputs.end() ? nullptr : &found->tensor;
}

// Nothing unless it is declared as [batch, heads, length, size], with a dynamic length.
std::optional<Tensor> EmptyCache(const Value& input, int64_t batch) {
  const Type& type = input.declaration()->type;
  if (!IsFloat(type.element) || !type.shape || type.shape->size() != 4) return std::nullopt;
  const std::vector<DeclaredDim>& shape = *type.shape;
  if (!shape[1].size || shape[2].size || !shape[3].size) return std::nullopt;
  return MakeTensor(type.element, {batch, *shape[1].size, 0, *shape[3].size}, {});
}

Tensor Positions(const Dims& dims, std::vector<int64_t> mask) {
  int64_t count = 0;
  for (int64_t i = 0; i < std::ssize(mask); ++i) {
    count = (i % dims[1] == 0 ? 0 : count) + (mask[i] != 0);
    mask[i] = std::max<int64_t>(count - 1, 0);
  }
  return MakeIntTensor(DataType::kInt64, dims, mask);
}

}  // namespace

void CompletePrompt(const Model& model, Sample& sample) {
  const Tensor* ids = Find(sample, "input_ids");
  const Tensor* given_mask = Find(sample, "attention_mask");
  if (!ids || ids->rank() != 2 || !given_mask || given_mask->dims() != ids->dims()) return;
  const std::optional<std::vector<int64_t>> mask = ToInts(*given_mask);
  std::vector<NamedTensor> added;
  for (const Value* input : RequiredInputs(model)) {
    if (!input->name().starts_with("past")) continue;
    const auto cache = input->declaration() ? EmptyCache(*input, ids->dims()[0]) : std::nullopt;
    if (!cache || Find(sample, input->name())) return;
    added.push_back({input->name(), *cache});
  }
  if (added.empty() || !mask) return;
  const bool takes_positions =
      std::ranges::count(model.graph().inputs(), "position_ids", &Value::name) > 0;
  if (takes_positions && !Find(sample, "position_ids"))
    added.push_back({"position_ids", Positions(ids->dims(), *mask)});
  sample.inputs.insert(sample.inputs.end(), added.begin(), added.end());
}

}  // namespace onnxmill::internal
