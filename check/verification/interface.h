#pragma once

#include <string>
#include <vector>

#include "toolkit/ir/model.h"

namespace onnxmill::internal {

struct InterfaceChanges {
  std::vector<std::string> all;  // "output 'y' is gone".
  // The first that leaves a caller of the one model without a way to call the other; or empty.
  std::string breaking;
};

// A dimension of an output that only changed its name, or became known, is no change.
InterfaceChanges CompareInterfaces(const Model& a, const Model& b);

}  // namespace onnxmill::internal
