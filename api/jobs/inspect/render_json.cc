// An inspection for programs.

#include "api/jobs/inspect/inspect.h"

namespace onnxmill::internal {
namespace {

Json FileToJson(const SourceFile& file) {
  return Json::Object().Set("path", file.path).Set("bytes", file.info.size);
}

Json PortToJson(const Inspection::Port& port) {
  return Json::Object()
      .Set("name", port.name)
      .Set("type", port.type)
      .Set("has_default", port.has_default);
}

Json WeightToJson(const Inspection::Weight& weight) {
  return Json::Object()
      .Set("name", weight.name)
      .Set("type", TypeName(weight.type))
      .Set("shape", ArrayOf(weight.dims, std::identity()))
      .Set("bytes", weight.bytes)
      .Set("uses", weight.uses)
      .Set("aliases", ArrayOf(weight.aliases));
}

Json DuplicatesToJson(const Inspection::Duplicates& group) {
  return Json::Object()
      .Set("names", ArrayOf(group.names))
      .Set("wasted_bytes", group.wasted_bytes());
}

Json ObstaclesToJson(const ObstacleGroup& group) {
  return Json::Object()
      .Set("operator", group.op_type)
      .Set("reason", group.reason)
      .Set("nodes", ArrayOf(group.nodes));
}

template <typename Pairs>
Json ObjectOf(const Pairs& pairs) {
  Json object = Json::Object();
  for (const auto& [key, value] : pairs) object.Set(key, value);
  return object;
}

}  // namespace

Json SourceFilesToJson(const std::vector<SourceFile>& files) { return ArrayOf(files, FileToJson); }

Json InspectionToJson(const Inspection& inspection) {
  const Inspection& it = inspection;
  Json opsets = Json::Object();
  for (const Opset& opset : it.opsets) {
    opsets.Set(opset.domain.empty() ? "ai.onnx" : opset.domain, opset.version);
  }
  Json json = Json::Object()
                  .Set("kind", "model")
                  .Set("files", SourceFilesToJson(it.files))
                  .Set("absent_files", ArrayOf(it.absent_files))
                  .Set("ir_version", it.ir_version)
                  .Set("producer", it.producer)
                  .Set("opsets", std::move(opsets))
                  .Set("properties", ObjectOf(it.properties))
                  .Set("inputs", ArrayOf(it.inputs, PortToJson))
                  .Set("outputs", ArrayOf(it.outputs, PortToJson))
                  .Set("nodes", it.summary.nodes)
                  .Set("functions", it.functions)
                  .Set("operators", ObjectOf(it.summary.operators))
                  .Set("bytes", Json::Object()
                                    .Set("files", it.summary.bytes)
                                    .Set("weights", it.weight_bytes)
                                    .Set("constants", it.constant_bytes)
                                    .Set("metadata", it.metadata_bytes)
                                    .Set("structure", it.structure_bytes)
                                    .Set("duplicates", it.duplicate_bytes()))
                  .Set("tensors", ArrayOf(it.weights, WeightToJson))
                  .Set("duplicates", ArrayOf(it.duplicates, DuplicatesToJson))
                  .Set("warnings", ArrayOf(it.warnings));
  if (!it.target.empty())
    json.Set("target", it.target).Set("obstacles", ArrayOf(it.obstacles, ObstaclesToJson));
  return json;
}

}  // namespace onnxmill::internal
