#include "api/jobs/inspect/inspect.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "io/checkpoint/checkpoint.h"
#include "io/footprint.h"
#include "io/load.h"
#include "passes/selection.h"
#include "toolkit/base/byte_source.h"
#include "toolkit/base/status.h"
#include "toolkit/tensor/contents.h"

namespace onnxmill::internal {
namespace {

// Exporters repeat shapes and scalars by the hundred; listing those would hide what matters.
constexpr int64_t kLargestTrivialBytes = 64;

void DescribeInterface(const Model& model, Inspection& inspection) {
  const Graph& graph = model.graph();
  for (const Value* input : graph.inputs()) {
    // Before IR version 4, every initializer had to be listed as an input.
    if (input->initializer() && model.ir_version < kPlainInitializers) continue;
    const Type type = input->declared_type();
    inspection.inputs.push_back({input->name(), Describe(type), input->initializer() != nullptr});
  }
  for (int i = 0; i < std::ssize(graph.outputs()); ++i) {
    inspection.outputs.push_back(
        {graph.outputs()[i]->name(), Describe(graph.output_declaration(i).type)});
  }
}

std::vector<Inspection::Weight> ListWeights(const Footprint& footprint) {
  std::vector<Inspection::Weight> weights;
  for (const Footprint::Entry& entry : footprint.tensors) {
    const Tensor& tensor = entry.tensor;
    if (!entry.is_initializer && tensor.byte_size() <= kLargestTrivialBytes) continue;
    Inspection::Weight weight{entry.name, tensor.type(), tensor.dims(), tensor.byte_size(), 1};
    if (entry.value) {
      weight.uses = std::ssize(entry.value->uses());
      weight.aliases = WeightAliases(*entry.value);
      std::erase(weight.aliases, entry.value->name());
    }
    weights.push_back(std::move(weight));
  }
  std::ranges::stable_sort(weights, std::greater(), &Inspection::Weight::bytes);
  return weights;
}

absl::StatusOr<std::vector<Inspection::Duplicates>> FindDuplicates(const Footprint& footprint,
                                                                   Resources& resources) {
  std::vector<Tensor> tensors;
  std::vector<Inspection::Duplicates> groups;
  absl::flat_hash_set<Tensor> seen_ranges;
  for (const Footprint::Entry& entry : footprint.tensors) {
    const Tensor& tensor = entry.tensor;
    if (tensor.byte_size() <= kLargestTrivialBytes) continue;
    const ByteRange* range = tensor.range();
    const bool is_absent = range && range->offset + tensor.byte_size() > range->source->size();
    if (is_absent || (range && !seen_ranges.insert(tensor).second)) continue;
    tensors.push_back(tensor);
    groups.push_back({{entry.name}, tensor.byte_size()});
  }
  MILL_ASSIGN_OR_RETURN(const std::vector<size_t> first, FindFirstCopies(tensors, resources));
  for (size_t i = 0; i < groups.size(); ++i) {
    if (first[i] != i) groups[first[i]].names.push_back(groups[i].names[0]);
  }
  std::erase_if(groups, [](const auto& group) { return group.names.size() < 2; });
  std::ranges::stable_sort(groups, std::greater(), &Inspection::Duplicates::wasted_bytes);
  return groups;
}

}  // namespace

int64_t Inspection::duplicate_bytes() const {
  int64_t total = 0;
  for (const Duplicates& group : duplicates) total += group.wasted_bytes();
  return total;
}

absl::StatusOr<Rendering> InspectFile(const std::string& path, const Options& options) {
  if (IsFolder(path)) return InspectFolder(path, options);
  if (IsCheckpoint(path)) return InspectCheckpoint(path);
  MILL_ASSIGN_OR_RETURN(const LoadedModel loaded, LoadModel(path, {.allow_absent_data = true}));
  return InspectModel(loaded, options);
}

absl::StatusOr<Rendering> InspectModel(const LoadedModel& loaded, const Options& options) {
  Resources resources(options.limits);
  const Model& model = *loaded.model;
  const absl::StatusOr<Footprint> footprint = MeasureFootprint(model);
  MILL_RETURN_IF_ERROR(InContext(loaded.name(), footprint.status()));
  Inspection inspection{.files = loaded.files,
                        .absent_files = loaded.absent_files,
                        .ir_version = model.ir_version,
                        .producer = model.producer_name + " " + model.producer_version,
                        .opsets = model.opsets,
                        .properties = model.metadata.properties,
                        .summary = Summarize(model, loaded.total_bytes()),
                        .functions = std::ssize(model.functions),
                        .weight_bytes = footprint->initializer_bytes,
                        .constant_bytes = footprint->constant_bytes,
                        .metadata_bytes = footprint->metadata_bytes,
                        .structure_bytes = footprint->structure_bytes,
                        .weights = ListWeights(*footprint),
                        .warnings = loaded.warnings};
  absl::StripAsciiWhitespace(&inspection.producer);
  DescribeInterface(model, inspection);
  MILL_ASSIGN_OR_RETURN(inspection.duplicates, FindDuplicates(*footprint, resources));
  if (options.Names("target")) {
    ShapeAnalysis shapes;
    inspection.target = options.passes.goal.target->name;
    inspection.obstacles = FindObstacles(*options.passes.goal.target, model, shapes);
  }
  return Rendering{InspectionToText(inspection), InspectionToJson(inspection).ToString(),
                   inspection.warnings};
}

}  // namespace onnxmill::internal
