// The bridge between the public classes and what they stand for.

#pragma once

#include <mutex>

#include "api/options/options.h"
#include "io/load.h"
#include "onnxmill/jobs.h"
#include "toolkit/base/status.h"

namespace onnxmill::internal {

// What was done through the Graph handles of one model or one pass.
struct Edits {
  int64_t count = 0;
  absl::Status misuse;  // The first.
  ShapeAnalysis shapes;
  const Target* target = &DefaultTarget();
  std::vector<std::string> notes;
};

// Whether the target has a standard operator at the model's opset.
bool TargetHas(const Target& target, const Model& model, std::string_view op);
std::optional<std::vector<Size>> SizesOf(const Facts& facts);

// Puts an edited model in order, and checks it.
absl::Status Settle(Model& model, const Edits& edits);

struct ModelState {
  LoadedModel loaded;
  Edits edits;
  std::mutex mutex;  // Held while a copy is made.
};

struct Access {
  static onnxmill::Tensor Wrap(Tensor tensor) {
    return onnxmill::Tensor(std::make_shared<Tensor>(std::move(tensor)));
  }
  static Size Wrap(Dim dim) {
    Size size;
    size.inner_ = std::make_shared<Dim>(std::move(dim));
    return size;
  }
  static onnxmill::Node Wrap(Node* node) { return onnxmill::Node(node); }
  static onnxmill::Graph Wrap(Graph& graph, Edits& edits) { return {&graph, &edits}; }
  static onnxmill::Patch Wrap(Proposal& proposal) { return onnxmill::Patch(&proposal); }
  static onnxmill::Value Wrap(Value* value) {
    onnxmill::Value wrapped;
    wrapped.inner_ = value;
    return wrapped;
  }
  static absl::StatusOr<onnxmill::Model> Wrap(absl::StatusOr<LoadedModel> loaded);

  static const Tensor& Of(const onnxmill::Tensor& tensor) { return *tensor.inner_; }
  static const Dim& Of(const Size& size) { return *size.inner_; }
  static Node* Of(onnxmill::Node node) { return node.inner_; }
  static Value* Of(onnxmill::Value value) { return value.inner_; }

  // Gives what is wrong with the edits so far, and forgets it. An edit that is refused changes
  // nothing.
  static absl::Status TakeMisuse(onnxmill::Graph graph) {
    return std::exchange(graph.edits_->misuse, {});
  }

  // With `saves` false, the options about saving are refused.
  static absl::StatusOr<Options> Resolve(const onnxmill::Options& options, std::string_view command,
                                         bool saves = true);

  // Null for a model in memory.
  static const std::string* PathOf(const Source& source) {
    return source.model_ ? nullptr : &source.path_;
  }
  // A model that the caller may change.
  static absl::StatusOr<LoadedModel> Open(const Source& source);
};

Operation MakeOperation(std::string_view op, const Attributes& attributes);
Pass MakePass(const onnxmill::Pass& pass, const Target& target);
Pass MakePass(const onnxmill::Pattern& pattern, const Target& target);

// Runs `work`, and makes a status of any exception.
template <typename Work>
auto Guarded(Work work) -> decltype(work()) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    return IoError("out of memory");
  } catch (const std::exception& error) {
    return InternalError(error.what());
  } catch (...) {
    return InternalError("an exception of an unknown type");
  }
}

}  // namespace onnxmill::internal
