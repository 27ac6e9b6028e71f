#include "toolkit/shape/usual_shapes.h"

#include <algorithm>
#include <iterator>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "toolkit/ir/walk.h"
#include "toolkit/ops/operators.h"
#include "toolkit/shape/operands.h"
#include "toolkit/shape/polynomial.h"

namespace onnxmill::internal {
namespace {

// A tie has what was inferred from its inputs inferred again. Past this much of that, per node, old
// facts stay, which are true but less sharp.
constexpr int64_t kMaxForgottenPerNode = 8;

using SizePairs = std::vector<std::pair<Dim, Dim>>;

// Pairs axes from the last on, leaving out the last `skipped`.
void PairFromEnd(const Shape& a, const Shape& b, size_t skipped, SizePairs& pairs) {
  for (size_t back = skipped + 1; back <= std::min(a.size(), b.size()); ++back)
    pairs.emplace_back(a.end()[-back], b.end()[-back]);
}

// The sizes that the node matches up: they are equal, or broadcast.
SizePairs MatchedSizes(const Node& node, ShapeAnalysis& shapes) {
  SizePairs pairs;
  const auto shape_of = [&](const Value* value) {
    return shapes.Of(value).shape.value_or(Shape());
  };
  if (HasTrait(node, trait::kBroadcasts)) {
    Shape so_far;
    for (const Value* input : node.inputs()) {
      PairFromEnd(so_far, shape_of(input), 0, pairs);
      so_far = Broadcast(so_far, shape_of(input));
    }
  } else if (node.Is("Expand")) {
    const Shape target = shapes.Of(node.input(1)).elements.value_or(Shape());
    PairFromEnd(shape_of(node.input(0)), target, 0, pairs);
  } else if (node.Is("Reshape")) {
    // Exporters read the target's sizes from any input that has a size of that name.
    const Shape from = shape_of(node.input(0));
    const Shape target = shapes.Of(node.input(1)).elements.value_or(Shape());
    if (from.empty() || target.empty()) return pairs;
    if (std::ranges::count(target, Dim(-1)) == 0) return {{Product(from), Product(target)}};
    pairs.emplace_back(from.front(), target.front());
    if (from.size() == target.size()) PairFromEnd(from, target, 0, pairs);
  } else if (node.Is("MatMul")) {
    const Shape a = shape_of(node.input(0));
    const Shape b = shape_of(node.input(1));
    PairFromEnd(a, b, 2, pairs);
    if (!a.empty() && b.size() >= 2) pairs.emplace_back(a.back(), b.end()[-2]);
  } else if (node.Is("Concat")) {
    const Shape first = shape_of(node.input(0));
    const auto axis = NormalizeAxis(node.Int("axis", 0), std::ssize(first));
    for (const Value* input : node.inputs()) {
      Shape other = shape_of(input);
      if (!axis || other.size() != first.size()) continue;
      other[*axis] = first[*axis];
      PairFromEnd(first, other, 0, pairs);
    }
  }
  return pairs;
}

// The factor of `term` that `other` lacks, if there is just one.
const Atom* OwnFactor(const Term& term, const Term& other) {
  std::vector<std::shared_ptr<const Atom>> own;
  const auto key = [](const auto& atom) { return atom->key; };
  std::ranges::set_difference(term.factors, other.factors, std::back_inserter(own), {}, key, key);
  return own.size() == 1 ? own[0].get() : nullptr;
}

// The symbols p and q if a - b is a multiple of p - q: `past_0` and `past_1` for `past_0 + new` and
// `past_1 + new`, or for `past_0 * new` and `past_1 * new`.
std::optional<std::pair<const Atom*, const Atom*>> DifferingSymbols(const Dim& a, const Dim& b) {
  const std::vector<Term> terms = DimAlgebra::TermsOf(a - b);
  if (terms.size() != 2 || terms[0].coefficient == INT64_MIN ||
      -terms[0].coefficient != terms[1].coefficient)
    return std::nullopt;
  const Atom* p = OwnFactor(terms[0], terms[1]);
  const Atom* q = OwnFactor(terms[1], terms[0]);
  if (!p || !q || p->name.empty() || q->name.empty()) return std::nullopt;
  return std::pair(p, q);
}

// The symbol that a size follows, and the least value of it for which the size is at least `least`.
// For max(0, samples / 5 - 1) and 1, that is `samples` and 10.
std::optional<std::pair<const Atom*, int64_t>> SolveAtLeast(const Dim& size, int64_t least) {
  const std::vector<Term> terms = DimAlgebra::TermsOf(size);
  if (size.constant() || terms.size() > 2 || (terms.size() == 2 && !terms[0].factors.empty()))
    return std::nullopt;
  const auto& [coefficient, factors] = terms.back();
  const int64_t offset = terms.size() == 2 ? terms[0].coefficient : 0;
  if (coefficient != 1 || factors.size() != 1 || std::abs(offset) > INT32_MAX) return std::nullopt;
  least -= offset;
  const Atom& atom = *factors[0];
  if (least < 1 || least > INT32_MAX) return std::nullopt;
  if (atom.kind == Atom::Kind::kSymbol) return std::pair(&atom, least);
  if (atom.kind == Atom::Kind::kMax && std::ranges::count(atom.operands, Dim(0)) == 1)
    return SolveAtLeast(atom.operands[atom.operands[0] == 0], least);
  const int64_t divisor =
      atom.kind == Atom::Kind::kFloorDiv ? atom.operands[1].constant().value_or(0) : 0;
  if (divisor <= 0 || divisor > INT32_MAX) return std::nullopt;
  return SolveAtLeast(atom.operands[0], least * divisor);
}

bool SlidesWindow(const Node& node) { return node.IsAnyOf({"AveragePool", "Conv", "MaxPool"}); }

}  // namespace

// The dynamic dimensions of the inputs, in sets of those that are tied.
class UsualShapes::Ties {
 public:
  explicit Ties(const Graph& graph) {
    ShapeAnalysis proven;
    absl::flat_hash_set<std::string> names;
    for (const Value* input : graph.inputs()) {
      const Facts& facts = proven.Of(input);
      for (int axis = 0; axis < facts.rank(); ++axis) {
        const Atom* symbol = DimAlgebra::AsAtom(facts.dim(axis), Atom::Kind::kSymbol);
        if (!symbol) continue;
        sets_[symbol->key] = {facts.dim(axis), {{input, axis}}};
        untied_ += !symbol->name.empty() && !names.insert(symbol->name).second;
      }
    }
  }

  void ApplyTo(ShapeAnalysis& shapes) const {
    for (const auto& [key, set] : sets_) {
      if (set.axes.size() > 1 || set.size.lowest() > 0) Apply(set.size, set.axes, shapes);
    }
  }

  // In running order, so that each node sees the ties that came before it.
  void Search(const Graph& graph, ShapeAnalysis& shapes) {
    const std::vector<Node*> nodes = sets_.empty() ? std::vector<Node*>() : AllNodes(graph);
    int64_t budget = kMaxForgottenPerNode * std::ssize(nodes);
    for (const Node* node : nodes) {
      // A branch that no run takes may well have a window that does not fit.
      if (SlidesWindow(*node) && &node->graph() == &graph) budget -= FitWindow(*node, shapes);
      for (const auto& [a, b] : untied_ > 0 ? MatchedSizes(*node, shapes) : SizePairs()) {
        if (a == b) continue;
        for (const Dim& left : BroadcastMembers(a)) {
          for (const Dim& right : BroadcastMembers(b)) budget -= Tie(left, right, shapes);
        }
      }
      if (budget < 0) return;
    }
  }

 private:
  struct InputAxis {
    const Value* input;
    int axis;
  };
  struct Set {
    Dim size;
    std::vector<InputAxis> axes;
  };

  static int64_t Apply(const Dim& size, const std::vector<InputAxis>& axes, ShapeAnalysis& shapes) {
    int64_t forgotten = 0;
    for (const auto [input, axis] : axes) forgotten += shapes.AssumeSize(*input, axis, size);
    return forgotten;
  }

  // These return the number of values whose facts they outdate.

  // A dimension with a lower bound is a new symbol of the same name.
  int64_t Raise(uint64_t key, int64_t least, ShapeAnalysis& shapes) {
    const auto found = sets_.find(key);
    if (found == sets_.end() || found->second.size.lowest() >= static_cast<double>(least)) return 0;
    Set set = std::move(found->second);
    sets_.erase(found);
    key = CombineKeys(key, least);
    set.size = DimAlgebra::FromAtom({.key = key,
                                     .lowest = static_cast<double>(least),
                                     .highest = set.size.highest(),
                                     .name = set.size.name()});
    const Set& raised = sets_[key] = std::move(set);
    return Apply(raised.size, raised.axes, shapes);
  }

  int64_t FitWindow(const Node& node, ShapeAnalysis& shapes) {
    int64_t forgotten = 0;
    for (int axis = 2; axis < shapes.Of(node.output()).rank(); ++axis) {
      const Dim size = shapes.Of(node.output()).dim(axis);
      const auto bound = size.lowest() < 1 ? SolveAtLeast(size, 1) : std::nullopt;
      if (bound) forgotten += Raise(bound->first->key, bound->second, shapes);
    }
    return forgotten;
  }

  int64_t Tie(const Dim& a, const Dim& b, ShapeAnalysis& shapes) {
    const auto symbols = DifferingSymbols(a, b);
    if (!symbols || symbols->first->name != symbols->second->name) return 0;
    auto kept = sets_.find(symbols->first->key);
    auto absorbed = sets_.find(symbols->second->key);
    if (kept == sets_.end() || absorbed == sets_.end()) return 0;
    // The higher bound holds for both. Beyond that, less has been inferred from the smaller set, or
    // else from the later input.
    const auto rank = [](const Set& set) {
      return std::tuple(set.size.lowest(), std::ssize(set.axes), -set.axes[0].input->id());
    };
    if (rank(kept->second) < rank(absorbed->second)) std::swap(kept, absorbed);
    const std::vector<InputAxis> axes = std::move(absorbed->second.axes);
    Set& set = kept->second;
    set.axes.insert(set.axes.end(), axes.begin(), axes.end());
    sets_.erase(absorbed);
    --untied_;
    return Apply(set.size, axes, shapes);
  }

  absl::flat_hash_map<uint64_t, Set> sets_;  // By the key of the symbol that stands for the set.
  int64_t untied_ = 0;                       // The ties that the names still allow.
};

UsualShapes::UsualShapes() : shapes_(ShapeAnalysis::Runs::kWithoutEmptyTensors) {}
UsualShapes::~UsualShapes() = default;

ShapeAnalysis& UsualShapes::For(const Graph& graph) {
  if (std::exchange(is_current_, true)) return shapes_;
  if (!ties_) ties_ = std::make_unique<Ties>(graph);
  ties_->ApplyTo(shapes_);
  ties_->Search(graph, shapes_);
  return shapes_;
}

void UsualShapes::ClearFacts() {
  shapes_.Clear();
  is_current_ = false;
}

void UsualShapes::Clear() {
  ClearFacts();
  ties_.reset();
}

}  // namespace onnxmill::internal
