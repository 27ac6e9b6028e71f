#pragma once

namespace onnxmill {

struct EditOptions {};

}  // namespace onnxmill
