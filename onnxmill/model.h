#pragma once

#include "onnxmill/options.h"
#include "onnxmill/report.h"

namespace onnx {
class ModelProto;
}  // namespace onnx

namespace onnxmill {

namespace internal {
struct ModelState;
}  // namespace internal

// A graph in memory, with handles to its weights. Its const functions may be called from several
// threads at once.
class Model {
 public:
  // An .onnx or .onnxtxt file. The weights stay on disk, and the files stay open. They may be
  // renamed, removed or replaced; once one is written to, reading from it fails.
  static absl::StatusOr<Model> Load(const std::string& path);
  // A model with data files needs their `folder`. A proto's weights are moved, not copied.
  static absl::StatusOr<Model> FromBytes(std::string bytes, const std::string& folder = "");
  static absl::StatusOr<Model> FromProto(onnx::ModelProto&& proto, const std::string& folder = "");
  // An empty graph.
  static absl::StatusOr<Model> Create(int64_t opset);

  Model(Model&&) noexcept;
  Model& operator=(Model&&) noexcept;
  ~Model();
  // Costs only the graph.
  absl::StatusOr<Model> Clone() const;

  Graph graph();
  // 0 for a domain that is not imported.
  int64_t opset(std::string_view domain = "") const;
  void ImportDomain(std::string_view domain, int64_t version);
  void SetProperty(const std::string& key, std::string value);

  // The commands of these names, in memory. If one fails, the model is as it was.
  absl::StatusOr<Report> Optimize(const Options& options = {});
  absl::StatusOr<Report> Convert(const Options& options = {});

  // Takes the options of `convert`, and leaves the model as it is.
  absl::StatusOr<Report> Save(const std::string& path, const Options& options = {}) const;
  // The same, but it writes nothing.
  absl::StatusOr<Report> Plan(const std::string& path, const Options& options = {}) const;

 private:
  friend struct internal::Access;
  explicit Model(std::unique_ptr<internal::ModelState> state);

  std::unique_ptr<internal::ModelState> state_;
};

}  // namespace onnxmill
