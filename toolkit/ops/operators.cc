#include "toolkit/ops/operators.h"

#include <deque>
#include <mutex>

#include "absl/container/flat_hash_map.h"
#include "toolkit/ir/model.h"
#include "toolkit/ops/sources.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {
namespace {

// The signatures of one operator. Most are never needed, so they are made on first use.
class Versions {
 public:
  void Add(const RuntimeSchema& schema) { schemas_.push_back(&schema); }

  const Signature* At(const Operator& op, int64_t opset) {
    std::call_once(once_, [&] { Load(op); });
    if (!op.domain.empty()) return parsed_.empty() ? nullptr : &parsed_.back();
    return opset >= 0 && opset < std::ssize(by_opset_) ? by_opset_[opset] : nullptr;
  }

 private:
  void Load(const Operator& op) {
    for (const RuntimeSchema* schema : schemas_) parsed_.push_back(schema->Parse());
    for (int opset = 0; op.domain.empty() && opset <= NewestOpset(); ++opset) {
      const Signature* of_runtime = nullptr;
      for (const Signature& signature : parsed_) {
        if (signature.since_version <= opset) of_runtime = &signature;
      }
      const Signature* of_onnx = FindSignature(op.name, opset);
      by_opset_.push_back(of_onnx ? of_onnx : of_runtime);
    }
  }

  std::once_flag once_;
  std::vector<const RuntimeSchema*> schemas_;
  std::vector<Signature> parsed_;
  std::vector<const Signature*> by_opset_;
};

class Table {
 public:
  Table() {
    AddDomain("", StandardRows());
    AddDomain(kMicrosoftDomain, MicrosoftRows());
  }

  std::span<const Operator> rows() const { return rows_; }

  const Operator* Find(std::string_view name, std::string_view domain) const {
    const bool is_standard = IsStandardDomain(domain);
    if (!is_standard && domain != kMicrosoftDomain) return nullptr;
    const Index& index = is_standard ? standard_ : microsoft_;
    const auto found = index.find(name);
    return found == index.end() ? nullptr : &rows_[found->second];
  }

  const Signature* SignatureOf(const Operator& op, int64_t opset) {
    return versions_[&op - rows_.data()].At(op, opset);
  }

 private:
  using Index = absl::flat_hash_map<std::string_view, size_t>;

  void AddDomain(std::string_view domain, std::span<const Operator> described) {
    Index& index = domain.empty() ? standard_ : microsoft_;
    const auto add = [&](Operator row) {
      index[row.name] = rows_.size();
      row.domain = domain;
      rows_.push_back(row);
      versions_.emplace_back();
    };
    for (const Operator& row : described) add(row);
    for (const RuntimeSchema& schema : RuntimeSchemas()) {
      if (schema.domain != domain) continue;
      if (!index.contains(schema.name)) add({schema.name});
      versions_[index[schema.name]].Add(schema);
    }
  }

  std::vector<Operator> rows_;
  std::deque<Versions> versions_;  // One for each row.
  Index standard_;
  Index microsoft_;
};

Table& TheTable() {
  static auto& table = *new Table();
  return table;
}

std::string_view NameOf(const Signature::Slot* slot) {
  return slot ? std::string_view(slot->name) : "";
}

}  // namespace

std::span<const Operator> AllOperators() { return TheTable().rows(); }

const Operator* FindOperator(std::string_view name, std::string_view domain) {
  return TheTable().Find(name, domain);
}

const Operator& OperatorOf(const Node& node) {
  static constexpr Operator kUnknown{};
  const Operator* op = FindOperator(node.op_type(), node.domain());
  return op ? *op : kUnknown;
}

std::vector<std::string_view> StandardOperatorsWith(Traits traits) {
  std::vector<std::string_view> names;
  for (const Operator& op : StandardRows()) {
    if ((op.traits & traits) != 0) names.push_back(op.name);
  }
  return names;
}

const Signature* SignatureOf(std::string_view name, std::string_view domain, int64_t opset) {
  const Operator* op = FindOperator(name, domain);
  return op ? TheTable().SignatureOf(*op, opset) : nullptr;
}

const Signature* SignatureOf(const Node& node) {
  return SignatureOf(node.op_type(), node.domain(), node.graph().model().opset());
}

std::string_view InputName(const Use& use) {
  const Signature* signature = SignatureOf(*use.node);
  return NameOf(signature ? signature->input(use.index) : nullptr);
}

std::string_view OutputName(const Value& result) {
  const Signature* signature = result.producer() ? SignatureOf(*result.producer()) : nullptr;
  return NameOf(signature ? signature->output(result.output_index()) : nullptr);
}

bool IsRandom(const Node& node) {
  if (!node.Is("Dropout")) return HasTrait(node, trait::kRandom);
  const Value* training = node.input(2);
  return training && !(training->constant() && ToScalar(*training->constant()) == 0);
}

bool IsDeterministic(const Node& node) {
  return node.subgraphs().empty() && OperatorOf(node).category != Category::kUndescribed &&
         SignatureOf(node) && !IsRandom(node);
}

bool IsAttentionMask(const Use& use) {
  const std::string_view name = InputName(use);
  return name == "attn_mask" || name == "attention_bias";
}

}  // namespace onnxmill::internal
