#include "toolkit/shape/costs.h"

#include <algorithm>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "toolkit/ir/walk.h"
#include "toolkit/ops/operators.h"

namespace onnxmill::internal {
namespace {

Dim ElementsIn(const Facts& facts) { return facts.shape ? Product(*facts.shape) : 0; }

Dim AttentionOperations(const Node& node, ShapeAnalysis& shapes) {
  const Facts& result = shapes.Of(node.output());
  if (result.rank() < 3) return 0;
  // Some operators hold their projections, and others take queries, keys and values as one.
  const Facts& second = shapes.Of(node.input(1));
  Dim keys = second.rank() >= 3 ? second.dim(-2) : result.dim(-2);
  for (int i = 0; i < node.input_count(); ++i) {
    const Facts& past = shapes.Of(node.input(i));
    if (past.rank() == 4 && InputName({const_cast<Node*>(&node), i}) == "past_key")
      keys = keys + past.dim(2);
  }
  const Dim projections =
      second.rank() == 2 ? 2 * ElementsIn(shapes.Of(node.input(0))) * second.dim(1) : 0;
  return projections + 4 * ElementsIn(result) * keys;
}

std::vector<const Node*> RunningOrder(const Graph& graph) {
  const std::vector<Node*> nodes = graph.nodes();
  absl::flat_hash_map<const Node*, size_t> places;
  // With each, whether its inputs are done.
  std::vector<std::pair<const Node*, bool>> stack;
  const auto is_read = [](const Value* value) {
    return std::ranges::any_of(value->uses(), [](const Use& use) { return !use.node->is_exit(); });
  };
  for (const Node* node : nodes) {
    places[node] = places.size();
    if (std::ranges::none_of(node->outputs(), is_read)) stack.emplace_back(node, false);
  }
  std::vector<const Node*> order;
  absl::flat_hash_set<const Node*> seen;
  while (!stack.empty()) {
    const auto [node, is_ready] = stack.back();
    stack.pop_back();
    if (is_ready) order.push_back(node);
    if (is_ready || !seen.insert(node).second) continue;
    stack.emplace_back(node, true);
    std::vector<const Node*> producers;
    for (const Value* input : Dependencies(*node)) {
      if (places.contains(input->producer())) producers.push_back(input->producer());
    }
    std::ranges::sort(producers, {}, [&](const Node* it) { return places.at(it); });
    for (const Node* producer : producers) stack.emplace_back(producer, false);
  }
  return order;
}

}  // namespace

std::optional<Dim> ByteCount(const Facts& facts) {
  if (!facts.shape || BitWidth(facts.type) == 0) return std::nullopt;
  const int bits = BitWidth(facts.type);
  return bits >= 8 ? ElementsIn(facts) * (bits / 8) : FloorDiv(ElementsIn(facts), 8 / bits);
}

int64_t KnownBytes(const Facts& facts) {
  return ByteCount(facts).value_or(0).constant().value_or(0);
}

Dim OperationCount(const Node& node, ShapeAnalysis& shapes) {
  const Facts& first = shapes.Of(node.input(0));
  const Facts& second = shapes.Of(node.input(1));
  const Dim results = ElementsIn(shapes.Of(node.output()));
  if (OperatorOf(node).category == Category::kMoves || HasTrait(node, trait::kReadsShape)) return 0;
  if (HasTrait(node, trait::kAttention)) return AttentionOperations(node, shapes);
  if (HasTrait(node, trait::kConvolves) && second.shape)
    return 2 * (node.Is("ConvTranspose") ? ElementsIn(first) : results) * Product(*second.shape, 1);
  if (HasTrait(node, trait::kMatrixProduct | trait::kQuantizedProduct) && first.rank() > 0)
    return 2 * results * first.dim(node.Int("transA", 0) != 0 && first.rank() > 1 ? -2 : -1);
  return HasTrait(node, trait::kReduces) ? ElementsIn(first) : results;
}

int64_t PeakActivationBytes(const Graph& graph, ShapeAnalysis& shapes) {
  struct Buffer {
    int64_t bytes = 0;
    int64_t readers = 0;  // Still to come.
  };
  const std::vector<const Node*> order = RunningOrder(graph);
  // A reshaped value shares the buffer of its input.
  absl::flat_hash_map<const Value*, size_t> buffer_of;
  std::vector<Buffer> buffers;
  for (const Node* node : order) {
    for (const Value* input : Dependencies(*node)) {
      if (const auto found = buffer_of.find(input); found != buffer_of.end())
        ++buffers[found->second].readers;
    }
    for (const Value* output : node->outputs()) {
      const bool is_view = HasTrait(*node, trait::kReshapes) && !output->is_graph_output();
      if (is_view && buffer_of.contains(node->input(0))) {
        const size_t shared = buffer_of.at(node->input(0));
        buffer_of[output] = shared;
      } else if (!is_view) {
        buffer_of[output] = buffers.size();
        buffers.push_back({KnownBytes(shapes.Of(output)), output->is_graph_output() ? 1 : 0});
      }
    }
  }
  int64_t live = 0, peak = 0;
  size_t allocated = 0;
  for (const Node* node : order) {
    int64_t unread = 0;
    for (const Value* output : node->outputs()) {
      const auto found = buffer_of.find(output);
      if (found == buffer_of.end() || found->second != allocated) continue;
      const Buffer& buffer = buffers[allocated++];
      live += buffer.bytes;
      if (buffer.readers == 0) unread += buffer.bytes;
    }
    peak = std::max(peak, live);
    live -= unread;
    for (const Value* input : Dependencies(*node)) {
      const auto found = buffer_of.find(input);
      if (found != buffer_of.end() && --buffers[found->second].readers == 0)
        live -= buffers[found->second].bytes;
    }
  }
  return peak;
}

}  // namespace onnxmill::internal
