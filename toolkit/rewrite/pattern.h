#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "toolkit/rewrite/patch.h"
#include "toolkit/shape/analysis.h"

namespace onnxmill::internal {

class Resources;
class Runtime;

// Why a pattern leaves a node alone: the first condition that failed, and where.
struct Declined {
  std::string reason;        // Such as "the Conv has a second user".
  const Node* at = nullptr;  // Null stands for the node that the pattern was tried on.
};

// A pattern's answer: a patch, a refusal, or an error that ends the pass.
class Rewrite {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Rewrite(Patch patch);
  Rewrite(Declined declined);
  Rewrite(absl::Status error);
  // NOLINTEND(google-explicit-constructor)
  Rewrite(Rewrite&&) noexcept;
  ~Rewrite();

  std::optional<Patch> patch;
  Declined declined;
  absl::Status error;
};

// Takes a literal, which keeps the many refusals in a pattern small and cheap.
Rewrite Decline(const char* reason, const Node* at = nullptr);
// The commonest patches: the node's first output becomes `replacement`, or the result of one new
// node.
Rewrite ReplaceWith(const Node& node, Value* replacement);
Rewrite ReplaceWith(const Node& node, Operation operation, std::vector<Ref> inputs,
                    Patch patch = {});

struct MatchContext {
  ShapeAnalysis& shapes;
  Resources& resources;
  Runtime* runtime;  // May be null.
  int64_t opset;     // Of the standard domain.

  const Facts& facts(const Value* value) const { return shapes.Of(value); }
};

// Reads the graph around one node and proposes a patch. It proves its preconditions, and its patch
// must bring the graph closer to a form that no pattern of the pipeline rewrites.
struct Pattern {
  // The operators to try it on, as "Add" or "com.microsoft.Attention". None stands for all.
  std::vector<std::string_view> roots;
  std::function<Rewrite(const Node&, MatchContext&)> match;
};

}  // namespace onnxmill::internal
