#include "passes/edit/family.h"

#include <functional>

#include "passes/edit/edits.h"

namespace onnxmill::internal {

absl::StatusOr<PassFamily> EditFamily(const EditOptions& options, const Goal&) {
  PassFamily family;
  const auto add = [&](bool wanted, const char* name, const char* summary, auto edit) {
    family.passes.push_back(
        {.name = name, .summary = summary, .run = std::bind_front(edit, options), .is_edit = true});
    if (wanted) family.pipeline.push_back({{name}});
  };
  add(options.freeze_inputs, "freeze-inputs", "Turn the inputs that have a default into constants",
      FreezeInputs);
  add(!options.dims.empty() || !options.input_shapes.empty(), "set-shapes",
      "Apply --dim and --input-shape", SetShapes);
  add(!options.inputs.empty() || !options.outputs.empty(), "cut-graph",
      "Keep what lies between --inputs and --outputs", CutGraph);
  add(!options.renames.empty(), "rename-values", "Apply --rename", RenameValues);
  return family;
}

}  // namespace onnxmill::internal
