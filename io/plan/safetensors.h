#pragma once

#include <vector>

#include "io/plan/data_files.h"

namespace onnxmill::internal::io {

// Lays the tensors out as safetensors files, which have no names yet. The format allows no gaps, so
// tensors go widest type first, and a requested alignment is met with filler tensors. Types that
// the format lacks are listed as their bytes.
DataFiles PlanSafetensors(const std::vector<DataEntry>& tensors, const SaveOptions& options);

}  // namespace onnxmill::internal::io
