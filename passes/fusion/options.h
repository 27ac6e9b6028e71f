#pragma once

namespace onnxmill {

struct FusionOptions {};

}  // namespace onnxmill
