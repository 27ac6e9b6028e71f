#pragma once

namespace onnxmill {

struct CheckOptions {};

}  // namespace onnxmill
