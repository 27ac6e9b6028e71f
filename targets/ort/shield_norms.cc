// From opset 17, ONNX Runtime fuses a spelled-out layer norm as it loads a model. It takes in a
// Cast before the norm, and one before its scale, without comparing types; given just one of the
// two, it then rejects the operator that it has made. It does not recognize a norm whose epsilon is
// added by Sum, which computes the same.

#include "targets/ort/shields.h"
#include "toolkit/ir/walk.h"
#include "toolkit/ops/opsets.h"
#include "toolkit/rewrite/match.h"

namespace onnxmill::internal::ort {

int64_t ShieldNorms(Model& model) {
  if (model.opset() < since::kLayerNormalization) return 0;
  int64_t changes = 0;
  for (const Node* quotient : AllNodes(model.graph())) {
    if (!quotient->Is("Div")) continue;
    const Node* centring = Producer(quotient->input(0), "Sub");
    const Node* root = Producer(quotient->input(1), "Sqrt");
    Node* padding = root ? Producer(root->input(0), "Add") : nullptr;
    if (!centring || !padding) continue;
    const Value* input = centring->input(0);
    const bool cast_before = Producer(input, "Cast") != nullptr;
    const bool cast_after = SoleUser(quotient->output(), "Cast") != nullptr;
    if (cast_before ? cast_after && input->uses().size() == 2 : !cast_after) continue;
    padding->operation().type = "Sum";
    ++changes;
  }
  return changes;
}

}  // namespace onnxmill::internal::ort
