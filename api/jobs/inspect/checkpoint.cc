// `inspect` for a training checkpoint.

#include "io/checkpoint/checkpoint.h"

#include "api/jobs/inspect/inspect.h"
#include "api/reports/table.h"
#include "toolkit/base/status.h"
#include "toolkit/base/text.h"

namespace onnxmill::internal {
namespace {

std::string ToText(const Checkpoint& checkpoint) {
  Table parameters{"lllr", {{"parameter", "", "type", "size"}}};
  for (const auto* group : {&checkpoint.trained, &checkpoint.frozen}) {
    for (const auto& [name, tensor] : *group) {
      parameters.rows.push_back(
          {name, group == &checkpoint.trained ? "trained" : "frozen",
           checkpoint.is_nominal ? std::string(TypeName(tensor.type())) : Describe(tensor),
           FormatByteSize(tensor.byte_size())});
    }
  }
  std::string text = absl::StrCat(checkpoint.is_nominal ? "nominal " : "", "checkpoint with ",
                                  checkpoint.trained.size(), " trained and ",
                                  checkpoint.frozen.size(), " frozen parameters\n");
  const auto add_line = [&](const auto&... parts) {
    text += Printable(absl::StrCat(parts...)) + "\n";
  };
  for (const SourceFile& file : checkpoint.files)
    add_line(file.path, ": ", FormatByteSize(file.info.size));
  for (const auto& group : checkpoint.optimizer_groups)
    add_line("optimizer group ", group.name, ": step ", group.step, ", initial learning rate ",
             group.initial_learning_rate);
  for (const auto& [name, value] : checkpoint.properties)
    std::visit([&](const auto& it) { add_line("property ", name, ": ", it); }, value);
  return text + "\n" + TableToText(parameters);
}

Json ToJson(const Checkpoint& checkpoint) {
  const auto parameter = [&](const NamedTensor& it) {
    return Json::Object()
        .Set("name", it.name)
        .Set("type", TypeName(it.tensor.type()))
        .Set("shape", checkpoint.is_nominal ? Json() : ArrayOf(it.tensor.dims(), std::identity()))
        .Set("bytes", it.tensor.byte_size());
  };
  const auto group = [](const Checkpoint::OptimizerGroup& it) {
    return Json::Object()
        .Set("name", it.name)
        .Set("step", it.step)
        .Set("initial_learning_rate", double{it.initial_learning_rate});
  };
  Json properties = Json::Object();
  for (const auto& [name, value] : checkpoint.properties)
    properties.Set(name, std::visit([](const auto& it) { return Json(it); }, value));
  return Json::Object()
      .Set("kind", "checkpoint")
      .Set("files", SourceFilesToJson(checkpoint.files))
      .Set("nominal", checkpoint.is_nominal)
      .Set("trained", ArrayOf(checkpoint.trained, parameter))
      .Set("frozen", ArrayOf(checkpoint.frozen, parameter))
      .Set("optimizer_groups", ArrayOf(checkpoint.optimizer_groups, group))
      .Set("properties", std::move(properties));
}

}  // namespace

absl::StatusOr<Rendering> InspectCheckpoint(const std::string& path) {
  MILL_ASSIGN_OR_RETURN(const Checkpoint checkpoint, LoadCheckpoint(path));
  return Rendering{ToText(checkpoint), ToJson(checkpoint).ToString()};
}

}  // namespace onnxmill::internal
