#include "targets/qnn/fixed_shapes.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal::qnn {
namespace {

// --dim works out an expression such as "past + 1" from the names in it.
bool IsPlainName(const std::string& name) {
  return !name.empty() && name.find_first_of("+*/( ") == std::string::npos;
}

absl::StatusOr<int64_t> Run(Model& model, PassContext&) {
  std::vector<std::string> flags;
  const auto ask = [&](std::string flag) {
    if (std::ranges::count(flags, flag) == 0) flags.push_back(std::move(flag));
  };
  for (const Value* input : model.graph().inputs()) {
    if (input->initializer() || !input->declaration()) continue;
    const auto& shape = input->declaration()->type.shape;
    std::vector<std::string> sizes;
    bool has_nameless = !shape;
    for (const DeclaredDim& dim : shape.value_or(std::vector<DeclaredDim>())) {
      const bool is_fixed = dim.size >= 0;
      sizes.push_back(is_fixed ? absl::StrCat(*dim.size) : "N");
      if (!is_fixed && IsPlainName(dim.name)) ask(absl::StrCat("--dim ", dim.name, "=N"));
      has_nameless |= !is_fixed && !IsPlainName(dim.name);
    }
    if (has_nameless)
      ask(absl::StrCat("--input-shape ", input->name(), ":",
                       shape ? absl::StrJoin(sizes, ",") : "N,..."));
  }
  if (flags.empty()) return 0;
  return ModelError("--target qnn needs fixed shapes; add ", absl::StrJoin(flags, " "),
                    ", with a size for each N");
}

}  // namespace

Pass RequireFixedShapesPass() {
  return {"require-fixed-shapes", "Refuse a model whose inputs have dynamic sizes", Run};
}

}  // namespace onnxmill::internal::qnn
