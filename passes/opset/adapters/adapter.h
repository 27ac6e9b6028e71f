#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "passes/opset/adapters/editor.h"

namespace onnxmill::internal {

// Rewrites one node for the neighbouring opset, or says in a few words why nothing there does the
// same.
using Adapt = absl::Status (*)(NodeEditor&);

// What changed for some operators between opsets `version` - 1 and `version`. A direction that
// needs no work is null. A version that only widened types has no entry: see conformity.h.
struct Adapter {
  std::vector<std::string_view> operators;
  int64_t version;
  Adapt up = nullptr;
  Adapt down = nullptr;
  // Runs before `down` and writes at `version` itself, so that its nodes are converted in turn.
  Adapt decompose = nullptr;
};

// Takes a Reshape from opset 14 to 13.
absl::Status DropAllowZero(NodeEditor& e);
// Replaces the node by onnx's definition of it. For `decompose`.
absl::Status ByDefinition(NodeEditor& e);

void AddArgumentAdapters(std::vector<Adapter>& adapters);
void AddAttributeAdapters(std::vector<Adapter>& adapters);
void AddAxisAdapters(std::vector<Adapter>& adapters);
void AddDecompositions(std::vector<Adapter>& adapters);
void AddNormalizationAdapters(std::vector<Adapter>& adapters);
void AddPoolingAdapters(std::vector<Adapter>& adapters);
void AddQuantizationAdapters(std::vector<Adapter>& adapters);
void AddResizeAdapters(std::vector<Adapter>& adapters);
void AddRetiredAdapters(std::vector<Adapter>& adapters);
void AddStructureAdapters(std::vector<Adapter>& adapters);
void AddWidenedAdapters(std::vector<Adapter>& adapters);

}  // namespace onnxmill::internal
