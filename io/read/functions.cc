#include "io/read/functions.h"

#include "toolkit/base/status.h"
#include "toolkit/ir/walk.h"

namespace onnxmill::internal::io {

FunctionIndex::FunctionIndex(const Model& model) : model_(model) {
  for (const Function& function : model.functions) {
    functions_.try_emplace({function.domain, function.name, function.overload}, &function);
  }
}

const Function* FunctionIndex::Callee(const Node& node) const {
  if (functions_.empty()) return nullptr;
  const auto found = functions_.find(Key{node.domain(), node.op_type(), node.operation().overload});
  return found == functions_.end() ? nullptr : found->second;
}

absl::Status FunctionIndex::Verify() const {
  absl::flat_hash_map<const Function*, std::vector<const Function*>> callers;
  absl::flat_hash_map<const Function*, int64_t> open_calls;
  std::vector<const Function*> settled;
  for (const Function& function : model_.functions) {
    if (functions_.at(Key{function.domain, function.name, function.overload}) != &function) {
      return ModelError("function '", function.name, "' is defined twice");
    }
    for (const Node* node : AllNodes(*function.body)) {
      const Function* callee = Callee(*node);
      if (!callee) continue;
      callers[callee].push_back(&function);
      ++open_calls[&function];
    }
    if (open_calls[&function] == 0) settled.push_back(&function);
  }
  for (size_t i = 0; i < settled.size(); ++i) {
    for (const Function* caller : callers[settled[i]]) {
      if (--open_calls[caller] == 0) settled.push_back(caller);
    }
  }
  for (const Function& function : model_.functions) {
    if (open_calls[&function] == 0) continue;
    return ModelError("function '", function.name, "' leads into a cycle of calls, which ONNX ",
                      "does not allow");
  }
  return absl::OkStatus();
}

}  // namespace onnxmill::internal::io
