#include "passes/generation/probe.h"

#include <algorithm>
#include <cmath>

#include "absl/container/flat_hash_set.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/builder.h"
#include "toolkit/ir/clone.h"
#include "toolkit/ir/walk.h"
#include "toolkit/ops/operators.h"
#include "toolkit/tensor/layout_recipes.h"
#include "toolkit/tensor/values.h"

namespace onnxmill::internal {
namespace {

bool IsLeaf(const Value& value, const PositionalValues& positional) {
  const Node* node = value.producer();
  if (!node) return !value.initializer();
  return HasTrait(*node, trait::kReadsShape) && positional.DependsOnTokens(*node->input(0));
}

// `values` and all that they are computed from, down to the leaves, each after its operands.
std::vector<Value*> Ancestry(const std::vector<Value*>& values,
                             const PositionalValues& positional) {
  std::vector<Value*> order;
  absl::flat_hash_set<const Value*> seen;
  std::vector<std::pair<Value*, bool>> stack;
  stack.reserve(values.size());
  for (Value* value : values) stack.emplace_back(value, false);
  while (!stack.empty()) {
    const auto [value, is_ready] = stack.back();
    stack.pop_back();
    if (is_ready) order.push_back(value);
    if (is_ready || !seen.insert(value).second) continue;
    stack.emplace_back(value, true);
    if (!value->producer() || IsLeaf(*value, positional)) continue;
    for (Value* operand : Dependencies(*value->producer())) stack.emplace_back(operand, false);
  }
  return order;
}

Tensor MakeMask(DataType type, const DecoderCall& call) {
  std::vector<int64_t> mask(call.batch * call.total(), 1);
  std::fill(mask.end() - call.padding, mask.end(), 0);
  return MakeIntTensor(type, {call.batch, call.total()}, mask);
}

Tensor MakePositions(DataType type, Dims dims, int64_t first) {
  std::vector<int64_t> positions(ElementCount(dims));
  for (int64_t i = 0; i < std::ssize(positions); ++i) positions[i] = first + i % dims.back();
  return MakeIntTensor(type, std::move(dims), positions);
}

}  // namespace

void AssumeSizes(const Decoder& decoder, const DecoderCall& call, ShapeAnalysis& shapes) {
  const auto assume = [&](const Value* input, const Dims& dims) {
    for (int axis = 0; input && axis < std::ssize(dims); ++axis)
      shapes.AssumeSize(*input, axis, dims[axis]);
  };
  const int64_t batch = decoder.fixed_batch.value_or(call.batch);
  assume(decoder.tokens, {batch, call.length});
  assume(decoder.mask, {batch, call.total()});
  assume(decoder.positions, {batch, call.length});
  assume(decoder.shared_positions, {call.length});
  for (const Value* cache : decoder.caches) assume(cache, CacheDims(*cache, batch, call.past));
}

PositionalValues::PositionalValues(const Decoder& decoder) {
  const Graph& graph = decoder.tokens->graph();
  kinds_.resize(graph.model().value_id_limit(), Kind::kConstant);
  for (const Value* input : graph.inputs()) kinds_[input->id()] = Kind::kTokens;
  for (const Value* input : {decoder.mask, decoder.positions, decoder.shared_positions}) {
    if (input) kinds_[input->id()] = Kind::kPositional;
  }
  absl::flat_hash_set<const Value*> listed;
  for (const Node* node : graph.nodes()) {
    const std::vector<Value*> operands = Dependencies(*node);
    Kind kind = IsRandom(*node) ? Kind::kTokens : Kind::kConstant;
    for (const Value* operand : operands) kind = std::max(kind, kinds_[operand->id()]);
    if (HasTrait(*node, trait::kReadsShape)) kind = std::min(kind, Kind::kPositional);
    for (const Value* output : node->outputs()) kinds_[output->id()] = kind;
    for (Value* operand : operands) {
      if (kind == Kind::kTokens && Contains(*operand) && listed.insert(operand).second)
        border_.push_back(operand);
    }
  }
}

absl::StatusOr<PositionProbe> PositionProbe::Open(const Decoder& decoder,
                                                  const PositionalValues& positional,
                                                  const std::vector<Value*>& values,
                                                  Runtime& runtime) {
  PositionProbe probe(decoder);
  if (values.empty()) return probe;
  const Model& whole = decoder.tokens->graph().model();
  Model part;
  part.ir_version = whole.ir_version;
  part.opsets = whole.opsets;
  Graph& graph = part.graph();
  graph.name = "probe";
  Cloner cloner(Cloner::Naming::kKeep);
  for (Value* value : Ancestry(values, positional)) {
    if (IsLeaf(*value, positional)) {
      Value* input = graph.AddInput(value->name());
      input->set_declaration(
          {Type::OfTensor(value->is_input() ? InputType(*value) : DataType::kInt64)});
      cloner.Map(value, input);
      probe.leaves_.push_back(value);
    } else if (!value->producer()) {
      cloner.CopyInitializer(*value, graph);
      const double number = std::abs(ToScalar(value->initializer()->tensor).value_or(0));
      if (number >= 1 && number < INT32_MAX) probe.numbers_.push_back(std::llround(number));
    } else if (cloner.Lookup(value) == value) {
      cloner.CopyNode(*value->producer(), graph, nullptr);
    }
  }
  ShapeAnalysis shapes;
  for (Value* value : values) {
    graph.AddOutput(GraphBuilder(graph).Add({"Identity"}, {cloner.Lookup(value)}),
                    {Type::OfTensor(shapes.Of(value).type)});
  }
  MILL_ASSIGN_OR_RETURN(probe.session_, runtime.Open(part));
  return probe;
}

absl::StatusOr<std::vector<Tensor>> PositionProbe::Run(DecoderCall call) const {
  if (!session_) return std::vector<Tensor>();
  call.batch = decoder_->fixed_batch.value_or(call.batch);
  ShapeAnalysis shapes;
  AssumeSizes(*decoder_, call, shapes);
  std::vector<NamedTensor> feeds;
  for (const Value* leaf : leaves_) {
    Tensor& tensor = feeds.emplace_back(NamedTensor{leaf->name()}).tensor;
    const Facts& facts = shapes.Of(leaf);
    if (leaf == decoder_->mask) {
      tensor = MakeMask(facts.type, call);
    } else if (leaf == decoder_->positions) {
      tensor = MakePositions(facts.type, *facts.dims(), call.first_position.value_or(call.past));
    } else if (leaf == decoder_->shared_positions) {
      tensor = MakePositions(facts.type, *facts.dims(), call.past);
    } else if (const auto sizes = shapes.IntsOf(leaf)) {
      tensor = MakeIntTensor(DataType::kInt64, *facts.dims(), *sizes);
    } else {
      return ModelError("the sizes in '", leaf->name(), "' can't be inferred");
    }
  }
  return session_->Run(feeds);
}

absl::StatusOr<std::vector<double>> ElementsOf(const Tensor& tensor) {
  const int64_t count = tensor.element_count();
  const Tensor flat = tensor.Reshaped({count});
  std::vector<double> elements;
  for (int64_t first = 0; first < count; first += kMaxReadElements) {
    const auto part = ToDoubles(Sliced(flat, 0, first, std::min(first + kMaxReadElements, count)));
    if (!part) return ModelError("a ", Describe(tensor), " can't be read as numbers");
    elements.insert(elements.end(), part->begin(), part->end());
  }
  return elements;
}

}  // namespace onnxmill::internal
