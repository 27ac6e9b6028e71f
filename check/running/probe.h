#pragma once

#include <memory>
#include <string>
#include <vector>

#include "toolkit/ir/model.h"

namespace onnxmill::internal {

// A copy of a model whose outputs are values from inside it.
struct Probe {
  std::unique_ptr<Model> model;
  // For each output, the index of its name among those asked for.
  std::vector<size_t> indices;
};

// Reaches the tensors of the main graph and of If branches, which come out empty from a branch not
// taken; other names are passed over. Nodes that none of them needs are left out. Names must be
// unique in the model.
Probe MakeProbe(const Model& model, const std::vector<std::string>& names);

}  // namespace onnxmill::internal
