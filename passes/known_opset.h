#pragma once

#include <optional>
#include <string>

#include "toolkit/pass/pass.h"

// An operator of an opset that we have no schemas for may not mean what we think, so no pass
// rewrites it. The user must hear of that.
namespace onnxmill::internal {

// For the user of a job that leaves such a model's nodes as they are. None for a known opset.
std::optional<std::string> NewerOpsetWarning(const Model& model);

// For a pass that a flag asks for, such as --fp16: it fails on such a model.
Pass RefusingNewerOpsets(Pass pass);

}  // namespace onnxmill::internal
