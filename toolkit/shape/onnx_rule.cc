// Borrows onnx's inference. Symbolic sizes go through it under made-up names.

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "toolkit/proto/schema.h"
#include "toolkit/shape/inference.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {
namespace {

Type TypeWithNumberedDims(const Facts& facts, std::vector<Dim>& symbolic) {
  Type type = facts.ToType();
  for (int axis = 0; type.shape && axis < facts.rank(); ++axis) {
    if (facts.dim(axis).constant()) continue;
    auto found = std::ranges::find(symbolic, facts.dim(axis));
    if (found == symbolic.end()) found = symbolic.insert(found, facts.dim(axis));
    (*type.shape)[axis].name = absl::StrCat(found - symbolic.begin());
  }
  return type;
}

Tensor SmallValue(const Value* value, const Facts& facts) {
  if (value && value->constant() && value->constant()->element_count() <= kMaxTrackedElements) {
    return *value->constant();
  }
  const auto elements = facts.elements ? ToDims(*facts.elements) : std::nullopt;
  return elements ? MakeIntTensor(facts.type, *facts.dims(), *elements) : Tensor();
}

}  // namespace

void InferWithOnnx(Inference& it) {
  if (!it.node.subgraphs().empty()) return;
  std::vector<Dim> symbolic;
  std::vector<Type> types;
  std::vector<Tensor> values;
  for (int i = 0; i < it.node.input_count(); ++i) {
    types.push_back(TypeWithNumberedDims(it.in(i), symbolic));
    values.push_back(SmallValue(it.node.input(i), it.in(i)));
    if (it.node.input(i) && types.back().kind == Type::Kind::kUnknown) return;
  }
  const std::vector<Type> results = InferOutputTypes(it.node, types, values);
  for (int i = 0; i < std::ssize(results); ++i) {
    if (results[i].kind == Type::Kind::kUnknown) continue;
    it.out(i) = FactsOfType(results[i]);
    if (results[i].kind != Type::Kind::kTensor || !results[i].shape) continue;
    Shape& shape = it.out(i).shape.emplace();
    for (const DeclaredDim& dim : *results[i].shape) {
      size_t number = 0;
      const bool is_ours = absl::SimpleAtoi(dim.name, &number) && number < symbolic.size();
      shape.push_back(is_ours ? symbolic[number] : it.AsSize(dim.size.value_or(-1)));
    }
  }
}

void InferRankWithOnnx(Inference& it) {
  InferWithOnnx(it);
  if (it.out().shape) it.out().shape = it.UnknownShape(it.out().rank());
}

}  // namespace onnxmill::internal
