#include "passes/fusion/survey.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "passes/fusion/support.h"
#include "passes/opset/convert.h"
#include "toolkit/ir/clone.h"
#include "toolkit/ir/walk.h"
#include "toolkit/ops/opsets.h"
#include "toolkit/proto/schema.h"

namespace onnxmill::internal {
namespace {

// What a fusion makes of one node.
struct Finding {
  const Node* root;
  std::optional<Declined> declined;
  std::string_view missed_operator;
  int64_t missed_opset;
};

std::vector<Finding> Survey(const std::vector<Fusion>& fusions, const FusionSupport& support,
                            Model& model, PassContext& pass) {
  std::vector<Finding> findings;
  if (model.opset() < since::kBroadcasting || model.opset() > NewestOpset()) return findings;
  const FusionSettings settings = SettingsFor(support, pass);
  ShapeAnalysis& shapes = pass.usual_shapes.For(model.graph());
  for (const Node* node : AllNodes(model.graph())) {
    for (const Fusion& fusion : fusions) {
      if (!node->is_standard() || std::ranges::count(fusion.roots, node->op_type()) == 0) continue;
      FusionContext context{
          {shapes, pass.resources, pass.runtime, model.opset()}, settings, pass.shapes};
      Rewrite rewrite = fusion.match(*node, context);
      findings.push_back({node, rewrite.patch ? Refusal() : std::move(rewrite.declined),
                          context.missed_operator, context.missed_opset});
    }
  }
  return findings;
}

// Such as "--opset 17 would fuse 25 LayerNormalization; --opset 20 also 12 Gelu".
std::string DescribeMissed(const std::vector<Finding>& findings) {
  std::map<int64_t, std::map<std::string_view, int64_t>> counts;
  for (const Finding& finding : findings) {
    if (finding.declined && finding.missed_opset > 0)
      ++counts[finding.missed_opset][finding.missed_operator];
  }
  std::vector<std::string> clauses;
  for (const auto& [opset, operators] : counts) {
    const auto append = [](std::string* out, const auto& entry) {
      absl::StrAppend(out, entry.second, " ", entry.first);
    };
    clauses.push_back(absl::StrCat("--opset ", opset, clauses.empty() ? " would fuse " : " also ",
                                   absl::StrJoin(operators, ", ", append)));
  }
  return absl::StrJoin(clauses, "; ");
}

Note Explain(const Finding& finding) {
  std::string text = "not fused: ";
  if (!finding.declined) {
    text += "it can be, but the pass that does so was left out, or ran before it took this form";
  } else {
    text += finding.declined->reason;
    const Node* at = finding.declined->at;
    if (at && at != finding.root && !at->is_exit()) absl::StrAppend(&text, ", at ", Describe(*at));
  }
  return {Note::Audience::kSummary, "not fused", Describe(*finding.root), std::move(text)};
}

}  // namespace

Pass RaiseOpsetPass(const std::vector<Fusion>& fusions, const FusionSupport& support,
                    const Target& target) {
  return {
      "raise-opset-to-fuse", "Raise the opset where a standard fused operator is the best one",
      [fusions, &support, &target](Model& model, PassContext& context) -> absl::StatusOr<int64_t> {
        std::set<int64_t> wanted;
        for (const Finding& finding : Survey(fusions, support, model, context)) {
          if (finding.missed_opset > 0) wanted.insert(finding.missed_opset);
        }
        // Fusing is optional, so a node that would not convert or not run keeps the opset down.
        for (const int64_t opset : std::views::reverse(wanted)) {
          PassContext trial{context.resources, context.runtime};
          if ((support.MustRaiseOpset() ||
               !target.kernels->FindNodeLostAt(opset, model, context.shapes)) &&
              ConvertOpset(*Clone(model), opset, trial).ok())
            return RequireOpset(model, opset, {&target}, "fusion", context);
        }
        return 0;
      }};
}

Pass ReportUnfusedPass(const std::vector<Fusion>& fusions, const FusionSupport& support,
                       bool explain) {
  return {"report-unfused", "Say what stays unfused, and what a higher opset would fuse",
          [=, &support](Model& model, PassContext& context) -> absl::StatusOr<int64_t> {
            const std::vector<Finding> findings = Survey(fusions, support, model, context);
            if (std::string missed = DescribeMissed(findings); !missed.empty())
              context.notes.push_back(
                  {Note::Audience::kSummary, "higher opset", "", std::move(missed)});
            const int64_t unfused = std::ranges::count_if(findings, [](const Finding& it) {
              return it.declined && it.missed_opset == 0 && LooksLikeAttention(*it.root);
            });
            if (unfused > 0 && !explain && support.HasAttention(model.opset())) {
              context.notes.push_back(
                  {Note::Audience::kSummary, "unfused attention", "",
                   absl::StrCat(unfused,
                                unfused == 1 ? " attention block stays" : " attention blocks stay",
                                " unfused; --explain says why"),
                   unfused});
            }
            for (const Finding& finding : findings) {
              if (explain && (finding.root->Is("Softmax") || LooksLikeNorm(*finding.root)))
                context.notes.push_back(Explain(finding));
            }
            return 0;
          }};
}

}  // namespace onnxmill::internal
