#include "onnxmill/internal/doubts.h"

#include <map>

#include "absl/strings/str_cat.h"
#include "toolkit/ir/walk.h"
#include "toolkit/ops/opaque.h"
#include "toolkit/ops/operators.h"
#include "toolkit/shape/analysis.h"

namespace onnxmill::internal {
namespace {

constexpr size_t kMostDoubts = 3;

std::string FindDoubt(const Node& node, ShapeAnalysis& shapes) {
  const Signature* signature = SignatureOf(node);
  const int64_t opset = node.graph().model().opset();
  if (!signature) {
    return node.is_standard() && opset <= NewestOpset()
               ? absl::StrCat("is no operator of opset ", opset)
               : "";
  }
  if (const std::string part = UnknownPartOf(node); !part.empty()) return "has the unknown " + part;
  std::map<std::string, DataType> bound;
  for (int i = 0; i < node.input_count(); ++i) {
    const Signature::Slot* slot = signature->input(i);
    const DataType type = shapes.Of(node.input(i)).type;
    if (!slot || !slot->homogeneous || type == DataType::kUndefined) continue;
    if (const DataType other = bound.emplace(slot->type_variable, type).first->second;
        other != type)
      return absl::StrCat("mixes ", TypeName(other), " and ", TypeName(type));
  }
  return "";
}

}  // namespace

std::vector<std::string> FindDoubts(const Model& model, int64_t first_id) {
  ShapeAnalysis shapes;
  std::vector<std::string> doubts;
  for (const Node* node : AllNodes(model.graph())) {
    if (node->id() < first_id || doubts.size() == kMostDoubts) continue;
    if (const std::string doubt = FindDoubt(*node, shapes); !doubt.empty())
      doubts.push_back(absl::StrCat("its ", Describe(*node), " ", doubt));
  }
  return doubts;
}

}  // namespace onnxmill::internal
