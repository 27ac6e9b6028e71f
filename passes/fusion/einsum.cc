// Brings the two products of attention into the one form that is matched, where an exporter wrote
// them as Einsum: transposes around a batched MatMul.

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "passes/fusion/algebra.h"
#include "passes/fusion/support.h"
#include "toolkit/rewrite/match.h"

namespace onnxmill::internal {
namespace {

// Whether a Softmax comes a few steps after the node, or gives it an operand.
bool IsNearSoftmax(const Node& einsum) {
  if (LeadsToSoftmax(einsum)) return true;
  return std::ranges::any_of(einsum.inputs(), [](const Value* operand) {
    if (const Node* guard = Producer(operand, "Where")) operand = guard->input(2);
    if (const Node* cast = Producer(operand, "Cast")) operand = cast->input(0);
    return Producer(operand, "Softmax") != nullptr;
  });
}

// The labels of both operands and of the result, with digits for the axes under an ellipsis.
std::vector<std::string> LabelsOf(const Node& einsum, int rank) {
  const std::string equation =
      absl::StrReplaceAll(einsum.String("equation", ""), {{" ", ""}, {"->", ","}});
  std::vector<std::string> terms = absl::StrSplit(equation, ',');
  for (std::string& term : terms) {
    const int64_t hidden =
        std::clamp<int64_t>(rank - std::ranges::count_if(term, absl::ascii_isalpha), 0, 10);
    absl::StrReplaceAll({{"...", std::string_view("0123456789", hidden)}}, &term);
  }
  return terms;
}

// The labels of `term` that `other` has too, or those that it lacks.
std::string Select(std::string term, const std::string& other, bool shared) {
  std::erase_if(term,
                [&](char label) { return (other.find(label) != std::string::npos) != shared; });
  return term;
}

Ref AddReordered(Ref input, const std::string& from, const std::string& to, Patch& patch) {
  if (from == to) return input;
  Dims permutation;
  for (const char label : to) permutation.push_back(static_cast<int64_t>(from.find(label)));
  return patch.Add({"Transpose", {{"perm", permutation}}}, {input});
}

Rewrite MatchEinsum(const Node& einsum, FusionContext& context) {
  if (!context.support.HasAttention(context.opset))
    return Decline("the opset has no attention operator");
  if (einsum.input_count() != 2 || !IsNearSoftmax(einsum))
    return Decline("it is not part of attention");
  const int rank = context.facts(einsum.input(0)).rank();
  std::vector<std::string> labels = LabelsOf(einsum, rank);
  const auto names_each_axis = [&](const std::string& term) {
    return std::ssize(term) == rank && std::ranges::all_of(term, [&](char label) {
             return std::ranges::count(term, label) == 1;
           });
  };
  if (labels.size() != 3 || !std::ranges::all_of(labels, names_each_axis) ||
      context.facts(einsum.input(1)).rank() != rank) {
    return Decline("its operands and its result differ in rank");
  }
  const std::string& result = labels[2];
  const std::string batch = Select(Select(result, labels[0], true), labels[1], true);
  const std::string free = Select(result, batch, false);
  const std::string summed = Select(labels[0], result, false);
  if (free.size() != 2 || summed.size() != 1) return Decline("it is not a batched product");
  const int left = labels[0].find(free[0]) == std::string::npos ? 1 : 0;
  const std::string left_order = batch + free[0] + summed;
  const std::string right_order = batch + summed + free[1];
  if (!std::ranges::is_permutation(labels[left], left_order) ||
      !std::ranges::is_permutation(labels[1 - left], right_order)) {
    return Decline("it is not a batched product");
  }
  const auto summed_size = [&](int input) {
    return context.facts(einsum.input(input)).dim(static_cast<int64_t>(labels[input].find(summed)));
  };
  if ((summed_size(0) == 1) != (summed_size(1) == 1))
    return Decline("it broadcasts the axis that it sums");

  Patch patch;
  const Ref product = patch.Add(
      {"MatMul"}, {AddReordered(einsum.input(left), labels[left], left_order, patch),
                   AddReordered(einsum.input(1 - left), labels[1 - left], right_order, patch)});
  patch.Replace(einsum.output(), AddReordered(product, batch + free, result, patch));
  return patch;
}

}  // namespace

Fusion EinsumFusion() { return {{"Einsum"}, MatchEinsum}; }

}  // namespace onnxmill::internal
