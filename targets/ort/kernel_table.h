#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

// What each supported release of ONNX Runtime says of itself. tools/kernel_tables.py asks them.
namespace onnxmill::internal::ort {

enum class Provider { kCpu, kCuda };

// Release 1.`minor`, and the newest models that it loads.
struct Release {
  int minor;
  int64_t opset;
  int64_t ir_version;

  std::string name() const;
};

// Oldest first, without gaps.
std::span<const Release> Releases();

// The kernels for a run of an operator's versions in a run of releases.
struct KernelRow {
  std::string_view name;  // "Add", or "com.microsoft.Attention".
  int first_version;
  int last_version;
  int first_minor;
  int last_minor;
  // The element types of each type variable, such as "T=float,double Tind=int32,int64". They are
  // the union over the kernels, so not every combination need exist.
  std::string_view types;

  // True for a variable that the kernels do not constrain.
  bool Allows(std::string_view variable, std::string_view type) const;
};

std::span<const KernelRow> KernelRows(Provider provider, std::string_view name);

// An attribute or an operand that one version of an operator gained in release 1.`first_minor`.
struct Addition {
  std::string_view name;
  int version;
  std::string_view part;  // An attribute's name, "input 12" or "output 3".
  int first_minor;
};

std::span<const Addition> Additions(std::string_view name);

}  // namespace onnxmill::internal::ort
