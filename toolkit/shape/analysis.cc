#include "toolkit/shape/analysis.h"

#include <algorithm>

#include "absl/container/node_hash_set.h"
#include "absl/strings/ascii.h"
#include "toolkit/ir/model.h"
#include "toolkit/shape/inference.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {
namespace {

// Keeps the keys of the two kinds of symbol apart.
enum KeySpace : uint64_t { kInputDim = 102, kNodeResult };

// Exporters put these on dimensions that have nothing to do with each other.
bool IsPlaceholder(const std::string& name) {
  const std::string lower = absl::AsciiStrToLower(name);
  return std::ranges::none_of(name, absl::ascii_isalpha) || lower == "none" || lower == "unknown" ||
         lower == "unk" || lower == "dynamic" || lower == "dyn" || lower == "any";
}

Dim DimOfInput(const DeclaredDim& dim, uint64_t key) {
  if (dim.size && *dim.size >= 0) return *dim.size;
  return Dim::Size(key, IsPlaceholder(dim.name) ? "" : dim.name);
}

Facts FactsOfModelInput(const Value& input) {
  if (!input.declaration()) return {};
  const Type& type = input.declaration()->type;
  Facts facts = FactsOfType(type);
  if (type.kind != Type::Kind::kTensor || !type.shape) return facts;
  facts.shape.emplace();
  // By the name, not the id, so that a sum of sizes is spelled the same after a save and a load.
  uint64_t key = kInputDim;
  for (const char letter : input.name()) key = CombineKeys(key, letter);
  for (const DeclaredDim& dim : *type.shape) {
    facts.shape->push_back(DimOfInput(dim, CombineKeys(key, facts.shape->size())));
  }
  return facts;
}

Facts FactsOfFreeValue(const Value& value, ShapeAnalysis& shapes) {
  if (value.constant()) return FactsOfTensor(*value.constant());
  if (!value.is_input()) {
    // Runtimes make a sparse initializer dense as they load it.
    const SparseTensor& sparse = *value.sparse_initializer();
    return {.type = sparse.values.tensor.type(), .shape = ToShape(sparse.dims)};
  }
  return value.graph().owner() ? FactsOfBodyInput(value, shapes) : FactsOfModelInput(value);
}

const Declaration* FindDeclaration(const Value& value) {
  if (value.declaration() || !value.is_graph_output()) return value.declaration();
  const auto use =
      std::ranges::find_if(value.uses(), [](const Use& it) { return it.node->is_exit(); });
  return &use->node->graph().output_declaration(use->index);
}

Rule FindRule(const Node& node) {
  static const auto& [standard, runtime] = *[] {
    auto* tables = new std::pair<RuleTable, RuleTable>();
    AddComputeRules(tables->first);
    AddLayoutRules(tables->first);
    AddControlFlowRules(tables->first);
    AddRuntimeRules(tables->second);
    return tables;
  }();
  const Operator* op = FindOperator(node.op_type(), node.domain());
  if (!op) return InferWithOnnx;
  Rule rule = (op->domain.empty() ? standard : runtime).Find(op->name);
  if (!rule) rule = RuleForTraits(*op);
  return rule || !op->domain.empty() ? rule : InferWithOnnx;
}

// The values whose facts those of `value` are inferred from.
std::vector<Value*> Premises(const Value& value) {
  const Node* node = value.producer();
  if (!node) {
    const Node* owner = value.is_input() ? value.graph().owner() : nullptr;
    return owner ? owner->inputs() : std::vector<Value*>();
  }
  std::vector<Value*> premises = node->inputs();
  for (const auto& subgraph : node->subgraphs()) {
    premises.insert(premises.end(), subgraph->outputs().begin(), subgraph->outputs().end());
  }
  return premises;
}

void StripShapes(Type& type) {
  type.shape.reset();
  for (Type& inner : type.inner) StripShapes(inner);
}

}  // namespace

bool IsTracked(const Facts& facts) {
  if (facts.type != DataType::kInt64 && facts.type != DataType::kInt32 &&
      facts.type != DataType::kBool) {
    return false;
  }
  const auto dims = facts.dims();
  return dims && CheckedElementCount(*dims).value_or(INT64_MAX) <= kMaxTrackedElements;
}

Facts FactsOfTensor(const Tensor& tensor) {
  Facts facts{.type = tensor.type(), .shape = ToShape(tensor.dims())};
  if (!IsTracked(facts)) return facts;
  if (const auto values = ToInts(tensor)) facts.elements = ToShape(*values);
  return facts;
}

Facts FactsOfType(const Type& type) {
  if (type.kind == Type::Kind::kTensor) return {.type = type.element};
  if (type.kind == Type::Kind::kUnknown) return {};
  Type container = type;
  StripShapes(container);
  return {.container = std::make_shared<const Type>(std::move(container))};
}

Type Facts::ToType() const {
  if (container) return *container;
  if (type == DataType::kUndefined) return {};
  Type result = Type::OfTensor(type);
  if (!shape) return result;
  result.shape.emplace();
  for (const Dim& dim : *shape) result.shape->push_back({dim.constant(), dim.name()});
  return result;
}

Inference::Inference(const Node& node, ShapeAnalysis& shapes)
    : node(node),
      shapes(shapes),
      opset(node.graph().model().opset()),
      key_(CombineKeys(kNodeResult, node.outputs().front()->id())),
      outputs_(node.output_count() + 1) {}

Shape Inference::UnknownShape(int64_t rank) {
  Shape shape;
  while (std::ssize(shape) < rank) shape.push_back(UnknownSize());
  return shape;
}

std::optional<std::vector<Dim>> Inference::Vector(int index) {
  const Facts& facts = in(index);
  if (facts.elements || !IsTracked(facts)) return facts.elements;
  std::vector<Dim> elements(ElementCount(*facts.dims()));
  for (Dim& element : elements) element = Dim::Integer(NewKey());
  return elements;
}

// Keeps one copy of equal facts. The layers of a model repeat the same few, so they stay in the
// processor's caches however deep it is.
class ShapeAnalysis::Pool {
 public:
  const Facts* Intern(Facts facts) { return &*facts_.insert(std::move(facts)).first; }
  void Clear() { facts_.clear(); }

 private:
  using List = std::optional<std::vector<Dim>>;

  struct Hash {
    size_t operator()(const Facts& facts) const {
      uint64_t key = absl::HashOf(facts.type, facts.rank(), facts.container.get());
      for (const List* list : {&facts.shape, &facts.elements}) {
        if (!*list) continue;
        for (const Dim& dim : **list) key = CombineKeys(key, dim.key());
      }
      return absl::HashOf(key);
    }
  };

  struct Equal {
    // A symbol that is inferred a second time may come with other bounds.
    static bool SameDim(const Dim& a, const Dim& b) {
      return a == b && a.lowest() == b.lowest() && a.highest() == b.highest();
    }
    static bool SameList(const List& a, const List& b) {
      return a && b ? std::ranges::equal(*a, *b, SameDim) : !a && !b;
    }
    bool operator()(const Facts& a, const Facts& b) const {
      return a.type == b.type && a.container == b.container && SameList(a.shape, b.shape) &&
             SameList(a.elements, b.elements);
    }
  };

  absl::node_hash_set<Facts, Hash, Equal> facts_;
};

ShapeAnalysis::ShapeAnalysis(Runs runs) : runs_(runs), pool_(std::make_unique<Pool>()) {}
ShapeAnalysis::~ShapeAnalysis() = default;

bool ShapeAnalysis::Has(const Value& value) const {
  return value.id() < std::ssize(facts_) && facts_[value.id()];
}

void ShapeAnalysis::Store(const Value& value, const Facts* facts) {
  if (value.id() >= std::ssize(facts_)) facts_.resize(value.id() + value.id() / 2 + 1);
  facts_[value.id()] = facts;
}

const Facts& ShapeAnalysis::Of(const Value* value) {
  static const Facts* const nothing = new Facts();
  if (!value) return *nothing;
  // A value is marked as unknown while its premises are worked out, which also ends any cycle.
  struct Step {
    const Value* value;
    bool premises_done;
  };
  std::vector<Step> stack;
  if (!Has(*value)) stack.push_back({value, false});
  while (!stack.empty()) {
    const auto [next, premises_done] = stack.back();
    stack.pop_back();
    if (!premises_done) {
      if (Has(*next)) continue;
      Store(*next, nothing);
      stack.push_back({next, true});
      for (const Value* premise : Premises(*next)) {
        if (premise && !Has(*premise)) stack.push_back({premise, false});
      }
    } else if (!next->producer()) {
      Store(*next, pool_->Intern(FactsOfFreeValue(*next, *this)));
    } else {
      Inference inference(*next->producer(), *this);
      if (const Rule rule = FindRule(inference.node)) rule(inference);
      if (!inference.node.is_standard()) InferTypesFromSignature(inference);
      InferElements(inference);
      for (const Value* output : inference.node.outputs()) {
        if (output != next && Has(*output)) continue;
        Facts& facts = inference.out(output->output_index());
        const bool untyped = facts.type == DataType::kUndefined && !facts.container;
        if (const Declaration* declared = untyped ? FindDeclaration(*output) : nullptr) {
          Facts typed = FactsOfType(declared->type);
          facts.type = typed.type;
          facts.container = std::move(typed.container);
        }
        Store(*output, pool_->Intern(std::move(facts)));
      }
    }
  }
  return *facts_[value->id()];
}

std::optional<Dims> ShapeAnalysis::IntsOf(const Value* value) {
  if (value && value->constant()) return ToInts(*value->constant());
  const Facts& facts = Of(value);
  return facts.elements ? ToDims(*facts.elements) : std::nullopt;
}

void ShapeAnalysis::Inherit(const Value& value, const Value& original) {
  if (!Has(value) && Has(original)) Store(value, facts_[original.id()]);
}

int64_t ShapeAnalysis::AssumeSize(const Value& input, int axis, const Dim& size) {
  Facts facts = Of(&input);
  if (facts.dim(axis) == size) return 0;
  (*facts.shape)[axis] = size;
  Store(input, pool_->Intern(std::move(facts)));
  return ForgetInferredFrom(input);
}

void ShapeAnalysis::Forget(const Value& value) {
  if (!Has(value)) return;
  Store(value, nullptr);
  ForgetInferredFrom(value);
}

int64_t ShapeAnalysis::ForgetInferredFrom(const Value& changed) {
  int64_t forgotten = 0;
  for (std::vector<const Value*> pending = {&changed}; !pending.empty();) {
    const Value* value = pending.back();
    pending.pop_back();
    for (const Use& use : value->uses()) {
      const Node* user = use.node->is_exit() ? use.node->graph().owner() : use.node;
      for (const Value* output : user ? user->outputs() : std::vector<Value*>()) {
        if (!Has(*output)) continue;
        Store(*output, nullptr);
        pending.push_back(output);
        ++forgotten;
      }
    }
  }
  return forgotten;
}

void ShapeAnalysis::Clear() {
  facts_.clear();
  pool_->Clear();
}

}  // namespace onnxmill::internal
