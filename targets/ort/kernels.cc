#include "targets/ort/kernels.h"

#include <algorithm>
#include <bit>
#include <string>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "toolkit/ir/qualified_type.h"
#include "toolkit/ir/walk.h"
#include "toolkit/ops/operators.h"
#include "toolkit/proto/definition.h"

namespace onnxmill::internal::ort {
namespace {

// A bit for each of Releases(), the oldest lowest.
using ReleaseSet = uint64_t;

ReleaseSet AllReleases() { return (ReleaseSet{1} << Releases().size()) - 1; }
bool HasNewest(ReleaseSet set) { return set > AllReleases() / 2; }

// The index of the oldest release from which on all are in the set; past the end if none is.
size_t FirstLasting(ReleaseSet set) { return std::bit_width(AllReleases() & ~set); }

template <typename Predicate>
ReleaseSet ReleasesWhere(Predicate holds) {
  ReleaseSet set = 0;
  for (size_t i = 0; i < Releases().size(); ++i) set |= ReleaseSet{holds(Releases()[i])} << i;
  return set;
}

ReleaseSet ReleasesLoading(int64_t opset) {
  return ReleasesWhere([&](const Release& it) { return it.opset >= opset; });
}

bool Suits(const KernelRow& row, const Signature& signature, const OperandTypes& types,
           bool widens_float16) {
  const auto allows = [&](const Signature::Slot* slot, DataType type) {
    return !slot || type == DataType::kUndefined ||
           row.Allows(slot->type_variable, TypeName(type)) ||
           (widens_float16 && type == DataType::kFloat16 &&
            row.Allows(slot->type_variable, "float"));
  };
  for (int i = 0; i < std::ssize(types.inputs); ++i) {
    if (!allows(signature.input(i), types.inputs[i])) return false;
  }
  for (int i = 0; i < std::ssize(types.outputs); ++i) {
    if (!allows(signature.output(i), types.outputs[i])) return false;
  }
  return true;
}

enum class Float16 { kExact, kMayWiden };

// The releases with a kernel, on the provider or on the CPU behind it. Without a signature, any
// kernel of that name counts.
ReleaseSet ReleasesWithKernel(Provider provider, std::string_view name, const Signature* signature,
                              const OperandTypes* types, Float16 float16) {
  ReleaseSet set = 0;
  for (const KernelRow& row : KernelRows(provider, name)) {
    if (signature &&
        (signature->since_version < row.first_version ||
         signature->since_version > row.last_version ||
         (types && !Suits(row, *signature, *types,
                          provider == Provider::kCpu && float16 == Float16::kMayWiden))))
      continue;
    set |= ReleasesWhere([&](const Release& it) {
      return row.first_minor <= it.minor && it.minor <= row.last_minor;
    });
  }
  if (provider == Provider::kCpu) return set;
  return set | ReleasesWithKernel(Provider::kCpu, name, signature, types, float16);
}

bool HasPart(const Node& node, std::string_view part) {
  int index = 0;
  if (absl::ConsumePrefix(&part, "input ") && absl::SimpleAtoi(part, &index))
    return index < node.input_count();
  if (absl::ConsumePrefix(&part, "output ") && absl::SimpleAtoi(part, &index))
    return index < node.output_count();
  return node.FindAttribute(part) != nullptr;
}

// Up to 1.26, Attention caps the scores after it masks them, which gives hidden keys weight.
constexpr int kFirstToMaskCappedScores = 27;
bool MasksCappedScores(const Node& node) {
  return node.Is("Attention") && node.Float("softcap", 0) != 0 &&
         (node.input(3) || node.Int("is_causal", 0) != 0);
}

// The types of a node in a definition. An output has that of a known input with its type variable.
OperandTypes PropagateTypes(const Node& part, int64_t opset,
                            absl::flat_hash_map<const Value*, DataType>& known) {
  OperandTypes types(part);
  const Signature* signature = FindSignature(part.op_type(), opset);
  for (int i = 0; signature && i < part.input_count(); ++i) {
    types.inputs[i] = known[part.input(i)];
    const Signature::Slot* from = signature->input(i);
    if (!from || !from->homogeneous || types.inputs[i] == DataType::kUndefined) continue;
    for (int k = 0; k < part.output_count(); ++k) {
      const Signature::Slot* to = signature->output(k);
      if (part.output(k) && to && to->type_variable == from->type_variable)
        types.outputs[k] = known[part.output(k)] = types.inputs[i];
    }
  }
  return types;
}

// Finds the releases that run each node of a model, as if that had `opset`.
class Survey {
 public:
  Survey(Provider provider, int64_t opset, ShapeAnalysis& shapes)
      : provider_(provider), opset_(opset), shapes_(shapes) {}

  ReleaseSet ReleasesRunning(const Node& node) {
    const OperandTypes types = TypesOf(node, shapes_);
    const std::string name = QualifiedType(node);
    const auto [entry, is_new] = known_.try_emplace({name, types.inputs, types.outputs});
    if (is_new) entry->second = Find(node, types);
    ReleaseSet set = entry->second;
    for (const Addition& addition : Additions(name)) {
      const Signature* signature = SignatureAt(node);
      if (signature && signature->since_version == addition.version && HasPart(node, addition.part))
        set &= ReleasesWhere([&](const Release& it) { return it.minor >= addition.first_minor; });
    }
    return set;
  }

 private:
  const Signature* SignatureAt(const Node& node) const {
    const Signature* signature = SignatureOf(node.op_type(), node.domain(), opset_);
    return signature || node.is_standard() ? signature : FindSignature(node);
  }

  ReleaseSet Find(const Node& node, const OperandTypes& types) const {
    const Signature* signature = SignatureAt(node);
    // The runtime removes Constant and Identity. A retired operator is replaced as the opset rises.
    if (!signature || signature->deprecated || node.IsAnyOf({"Constant", "Identity"}))
      return AllReleases();
    const std::string name = QualifiedType(node);
    const ReleaseSet set =
        ReleasesWithKernel(provider_, name, signature, &types, Float16::kMayWiden);
    if (node.is_standard()) return set == AllReleases() ? set : set | ByDefinition(node, types);
    // The runtime does not tell which of its own operators it can spell out for further types.
    if (set != 0 || node.domain() != kMicrosoftDomain) return set;
    return ReleasesWithKernel(provider_, name, signature, nullptr, Float16::kMayWiden);
  }

  ReleaseSet ByDefinition(const Node& node, const OperandTypes& types) const {
    if (!HasDefinition(node.op_type(), opset_)) return 0;
    std::vector<Type> inputs(node.input_count());
    for (int i = 0; i < node.input_count(); ++i) {
      if (types.inputs[i] != DataType::kUndefined) inputs[i] = Type::OfTensor(types.inputs[i]);
    }
    const auto definition = DefinitionOf(node, inputs);
    if (!definition.ok()) return AllReleases();
    (*definition)->SetOpset("", opset_);
    const Graph& body = *(*definition)->functions[0].body;
    absl::flat_hash_map<const Value*, DataType> known;
    for (size_t i = 0; i < std::min(body.inputs().size(), types.inputs.size()); ++i)
      known[body.inputs()[i]] = types.inputs[i];
    for (size_t i = 0; i < std::min(body.outputs().size(), types.outputs.size()); ++i) {
      if (body.outputs()[i]->producer()) known[body.outputs()[i]] = types.outputs[i];
    }
    ReleaseSet set = AllReleases();
    for (const Node* part : AllNodes(body))
      set &= Find(*part, PropagateTypes(*part, opset_, known));
    return set;
  }

  Provider provider_;
  int64_t opset_;
  ShapeAnalysis& shapes_;
  absl::flat_hash_map<std::tuple<std::string, std::vector<DataType>, std::vector<DataType>>,
                      ReleaseSet>
      known_;
};

// Such as "Cast node 'q' from float to int4 at opset 22".
std::string DescribeKernel(const Node& node, ShapeAnalysis& shapes) {
  const DataType from = shapes.Of(node.input(0)).type;
  const DataType to = shapes.Of(node.output()).type;
  std::string text = Describe(node);
  if (from != DataType::kUndefined && to != DataType::kUndefined && from != to) {
    absl::StrAppend(&text, " from ", TypeName(from), " to ", TypeName(to));
  } else if (from != DataType::kUndefined) {
    absl::StrAppend(&text, " on ", TypeName(from));
  }
  return absl::StrCat(text, " at opset ", node.graph().model().opset());
}

}  // namespace

OperandTypes TypesOf(const Node& node, ShapeAnalysis& shapes) {
  OperandTypes types(node);
  for (int i = 0; i < node.input_count(); ++i) types.inputs[i] = shapes.Of(node.input(i)).type;
  for (int i = 0; i < node.output_count(); ++i) types.outputs[i] = shapes.Of(node.output(i)).type;
  return types;
}

bool Serves(const KernelRow& row, const Signature& signature, const OperandTypes& types) {
  return row.first_version <= signature.since_version &&
         signature.since_version <= row.last_version &&
         Suits(row, signature, types, /*widens_float16=*/false);
}

bool Kernels::HasOperator(std::string_view op_type, int64_t opset) const {
  return HasNewest(ReleasesWithKernel(provider_, op_type, FindSignature(op_type, opset), nullptr,
                                      Float16::kExact));
}

const Node* Kernels::FindNodeLostAt(int64_t opset, const Model& model,
                                    ShapeAnalysis& shapes) const {
  Survey before(provider_, model.opset(), shapes);
  Survey after(provider_, opset, shapes);
  const ReleaseSet loading = ReleasesLoading(opset);
  for (const Graph* graph : AllGraphs(model)) {
    for (const Node* node : graph->nodes()) {
      if ((before.ReleasesRunning(*node) & ~after.ReleasesRunning(*node) & loading) != 0)
        return node;
    }
  }
  return nullptr;
}

RuntimeNeeds Kernels::Check(const Model& model, ShapeAnalysis& shapes) const {
  size_t first = 0;
  std::string cause;
  const auto limit = [&](ReleaseSet set, const auto& describe) {
    if (FirstLasting(set) <= first) return;
    first = FirstLasting(set);
    cause = describe();
  };
  limit(ReleasesLoading(model.opset()), [&] { return absl::StrCat("opset ", model.opset()); });
  limit(ReleasesWhere([&](const Release& it) { return it.ir_version >= model.ir_version; }),
        [&] { return absl::StrCat("IR version ", model.ir_version); });
  Survey survey(provider_, model.opset(), shapes);
  for (const Graph* graph : AllGraphs(model)) {
    for (const Node* node : graph->nodes()) {
      limit(survey.ReleasesRunning(*node), [&] { return DescribeKernel(*node, shapes); });
      if (!MasksCappedScores(*node)) continue;
      limit(ReleasesWhere([](const Release& it) { return it.minor >= kFirstToMaskCappedScores; }),
            [&] { return Describe(*node) + ", whose capped scores older ones mask inexactly"; });
    }
  }

  if (first == Releases().size()) {
    return {.reason = absl::StrCat(
                "ONNX Runtime ", Releases().back().name(), " will not load the result",
                provider_ == Provider::kCpu ? " on a CPU" : "", ": it can't run ", cause)};
  }
  return {Releases()[first].name(),
          first == 0 ? "the oldest that onnxmill supports" : absl::StrCat("for ", cause)};
}

std::vector<Obstacle> Kernels::FindObstacles(const Model& model, ShapeAnalysis& shapes) const {
  std::vector<Obstacle> obstacles;
  Survey survey(provider_, model.opset(), shapes);
  for (const Node* node : AllNodes(model.graph())) {
    if (HasNewest(survey.ReleasesRunning(*node))) continue;
    obstacles.push_back(
        {node, absl::StrCat("ONNX Runtime ", Releases().back().name(),
                            " has no kernel for its types at opset ", model.opset())});
  }
  return obstacles;
}

bool Kernels::AlwaysHasKernel(const Node& node, const OperandTypes& types) const {
  const int64_t opset = node.graph().model().opset();
  const ReleaseSet set = ReleasesWithKernel(provider_, QualifiedType(node), SignatureOf(node),
                                            &types, Float16::kExact);
  return node.Is("Constant") || (set != 0 && (ReleasesLoading(opset) & ~set) == 0);
}

}  // namespace onnxmill::internal::ort
