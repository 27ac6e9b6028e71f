#pragma once

#include <string>

namespace onnxmill::internal {

inline constexpr char kVersion[] = "0.2.0";

// "onnxmill 0.1.0 (onnx 1.22.0, ONNX Runtime 1.24.2)". It loads ONNX Runtime to ask it.
std::string DescribeVersions();

}  // namespace onnxmill::internal
