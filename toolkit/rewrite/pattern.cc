#include "toolkit/rewrite/pattern.h"

#include <utility>

namespace onnxmill::internal {

Rewrite::Rewrite(Patch patch) : patch(std::move(patch)) {}
Rewrite::Rewrite(Declined declined) : declined(std::move(declined)) {}
Rewrite::Rewrite(absl::Status error) : error(std::move(error)) {}
Rewrite::Rewrite(Rewrite&&) noexcept = default;
Rewrite::~Rewrite() = default;

Rewrite Decline(const char* reason, const Node* at) { return Declined{reason, at}; }

Rewrite ReplaceWith(const Node& node, Value* replacement) {
  Patch patch;
  patch.Replace(node.output(), replacement);
  return patch;
}

Rewrite ReplaceWith(const Node& node, Operation operation, std::vector<Ref> inputs, Patch patch) {
  patch.Replace(node.output(), patch.Add(std::move(operation), std::move(inputs)));
  return patch;
}

}  // namespace onnxmill::internal
