#include "passes/opset/convert.h"

#include <algorithm>

#include "passes/opset/convert_nodes.h"
#include "passes/opset/functions.h"
#include "passes/opset/ir_version.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/walk.h"
#include "toolkit/ops/opaque.h"
#include "toolkit/proto/schema.h"

namespace onnxmill::internal {
namespace {

bool MeansTheSameAt(const Function& function, int64_t opset, const Model& model) {
  const int64_t own = OpsetVersion(function.opsets, "");
  return std::ranges::all_of(AllNodes(*function.body), [&](const Node* node) {
    return !node->is_standard() || FindSignature(node->op_type(), own > 0 ? own : model.opset()) ==
                                       FindSignature(node->op_type(), opset);
  });
}

// An adapter needs a node's attributes and types, which a function's body has only at a call.
absl::StatusOr<int64_t> ConvertFunctions(Model& model, int64_t opset, ShapeAnalysis& shapes) {
  if (!std::ranges::all_of(model.functions,
                           [&](const Function& it) { return MeansTheSameAt(it, opset, model); })) {
    return InlineFunctions(model, shapes);
  }
  int64_t changes = 0;
  for (Function& function : model.functions) {
    for (Opset& import : function.opsets) {
      if (IsStandardDomain(import.domain)) changes += std::exchange(import.version, opset) != opset;
    }
  }
  return changes;
}

}  // namespace

absl::StatusOr<int64_t> ConvertOpset(Model& model, int64_t opset, PassContext& context) {
  const ScopedReveal reveal(model);
  MILL_ASSIGN_OR_RETURN(int64_t changes, ConvertFunctions(model, opset, context.shapes));
  const int64_t from = model.opset();
  if (from == opset) return changes;
  if (from > 0) {
    AllowPlainInitializers(model);
    context.shapes.Clear();
    MILL_ASSIGN_OR_RETURN(const int64_t adapted,
                          ConvertNodes(model, AllNodes(model.graph()), opset, context.shapes));
    changes += adapted;
  }
  model.SetOpset("", opset);
  RaiseIrVersion(model);
  context.shapes.Clear();
  return changes + 1;
}

absl::StatusOr<int64_t> RequireOpset(Model& model, int64_t at_least, const Goal& goal,
                                     std::string_view why, PassContext& context) {
  if (goal.opset && *goal.opset < at_least) {
    return ModelError(why, " needs opset ", at_least, " or later, but --opset asks for ",
                      *goal.opset, "; raise --opset or leave it out");
  }
  const int64_t from = model.opset();
  if (from >= at_least) return 0;
  const int64_t opset = goal.opset.value_or(at_least);
  absl::StatusOr<int64_t> changes = ConvertOpset(model, opset, context);
  MILL_RETURN_IF_ERROR(InContext(absl::StrCat(why, " needs opset ", at_least), changes.status()));
  context.notes.push_back(
      {.audience = Note::Audience::kSummary,
       .topic = "opset",
       .text = absl::StrCat("raised from ", from, " to ", opset, " for ", why)});
  return changes;
}

}  // namespace onnxmill::internal
