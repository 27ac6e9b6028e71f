#pragma once

namespace onnxmill {

struct QuantizeOptions {};

}  // namespace onnxmill
