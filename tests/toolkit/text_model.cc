#include "tests/toolkit/text_model.h"

#include <stdexcept>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "io/text.h"
#include "toolkit/ir/walk.h"

namespace onnxmill::internal {

std::unique_ptr<Model> ParseGraph(std::string_view text) {
  return ParseModelText(
             absl::StrCat(R"(<ir_version: 8, opset_import: ["" : 17, "custom" : 1]>)", text))
      .value();
}

Value* ValueNamed(const Model& model, std::string_view name) {
  for (const Graph* graph : AllGraphs(model)) {
    for (Value* value : DefinedValues(*graph)) {
      if (value->name() == name) return value;
    }
  }
  throw std::out_of_range(std::string(name));
}

std::string Listing(const Model& model) {
  const auto name = [](std::string* out, const Value* value) {
    out->append(value ? value->name() : "");
  };
  return absl::StrJoin(AllNodes(model.graph()), " ", [&](std::string* out, const Node* node) {
    absl::StrAppend(out, absl::StrJoin(node->outputs(), ",", name), "=", node->op_type(), "(",
                    absl::StrJoin(node->inputs(), ",", name), ")");
  });
}

}  // namespace onnxmill::internal
