#pragma once

namespace onnxmill {

struct PrecisionOptions {};

}  // namespace onnxmill
