#pragma once

#include <string>

#include "api/options/options.h"

namespace onnxmill::internal {

// The options for one model of a folder. Where --data or --calibration has a subfolder for that
// model, it takes the folder's place. For the model `name` in the folder `relative` of its tree,
// such as "model.onnx" in "unet", the first of these that exists counts: unet/model, unet, model.
Options WithOwnSamples(Options options, const std::string& relative, const std::string& name);

}  // namespace onnxmill::internal
