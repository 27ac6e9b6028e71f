#include "check/verification/divergence.h"

#include <cmath>

#include "absl/container/flat_hash_set.h"
#include "check/comparison/compare.h"
#include "check/verification/limits.h"
#include "check/verification/watch.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/walk.h"

namespace onnxmill::internal {
namespace {

// In the running order of `after`.
std::vector<const Value*> CommonValues(const Model& before, const Model& after) {
  absl::flat_hash_set<std::string> earlier;
  for (const Node* node : AllNodes(before.graph())) {
    for (const Value* output : node->outputs()) earlier.insert(output->name());
  }
  std::vector<const Value*> common;
  for (const Node* node : AllNodes(after.graph())) {
    for (const Value* output : node->outputs()) {
      if (!node->Is("Constant") && earlier.contains(output->name())) common.push_back(output);
    }
  }
  return common;
}

absl::StatusOr<double> ErrorBetween(const std::vector<Tensor>& expected,
                                    const std::vector<Tensor>& actual, const Padding& padding,
                                    double tolerance) {
  MILL_ASSIGN_OR_RETURN(const Difference difference,
                        Compare(expected, actual, Type(), padding, {.by_parts = true}));
  if (!difference.flaw.empty()) return INFINITY;
  const bool is_part_wrong = difference.part.relative > Limits{tolerance}.part_tolerance();
  return std::max(difference.relative, is_part_wrong ? difference.part.relative : 0);
}

// The first tensor whose error is above the tolerance, or else the worst.
struct Suspect {
  void Consider(const std::string& candidate, double its_error, double tolerance) {
    if (error > tolerance || its_error <= error) return;
    name = candidate;
    error = its_error;
  }

  std::string name;
  double error = 0;
};

}  // namespace

absl::StatusOr<Divergence> FindDivergence(const Model& before, const Model& after,
                                          const Sample& sample, double tolerance, bool for_gpu,
                                          OnnxRuntime& runtime) {
  const std::vector<const Value*> values = CommonValues(before, after);
  std::vector<std::string> names(values.size());
  std::ranges::transform(values, names.begin(), &Value::name);
  const absl::StatusOr<Outputs> expected = Watch(before, names, sample, for_gpu, runtime);
  const absl::StatusOr<Outputs> actual =
      expected.ok() ? Watch(after, names, sample, for_gpu, runtime) : expected.status();
  if (absl::IsFailedPrecondition(actual.status())) return Divergence();
  MILL_RETURN_IF_ERROR(actual.status());

  const Padding padding(before, sample.inputs);
  const Padding no_padding(before, {});
  std::vector<double> errors(values.size(), INFINITY);
  Suspect anywhere, in_main;
  for (size_t i = 0; i < values.size() && in_main.error <= tolerance; ++i) {
    const std::vector<Tensor>& wanted = (*expected)[i];
    const std::vector<Tensor>& got = (*actual)[i];
    if (wanted.empty() || got.empty() || IsFloat(wanted[0].type()) != IsFloat(got[0].type()))
      continue;
    MILL_ASSIGN_OR_RETURN(errors[i], ErrorBetween(wanted, got, no_padding, tolerance));
    MILL_ASSIGN_OR_RETURN(const double at_tokens, ErrorBetween(wanted, got, padding, tolerance));
    // What activations hold at padded positions is of no account; what masks hold there is.
    anywhere.Consider(names[i], IsFloat(got[0].type()) ? at_tokens : errors[i], tolerance);
    if (!values[i]->graph().owner()) in_main.Consider(names[i], at_tokens, tolerance);
  }

  Divergence divergence{anywhere.name, in_main.name};
  for (const NamedTensor& input : sample.inputs)
    divergence.agreed.emplace(input.name, input.tensor);
  // What is a little off already must stay inside, or the reproducer would not fail.
  for (size_t i = 0; i < values.size() && names[i] != in_main.name; ++i) {
    if (errors[i] <= tolerance / 100 && !values[i]->graph().owner() && (*expected)[i].size() == 1 &&
        (*expected)[i][0].type() == (*actual)[i][0].type())
      divergence.agreed.emplace(names[i], (*expected)[i][0]);
  }
  return divergence;
}

}  // namespace onnxmill::internal
