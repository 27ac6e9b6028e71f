#include "passes/quantize/equalization.h"

#include <algorithm>
#include <cmath>

#include "passes/quantize/activations.h"
#include "toolkit/base/status.h"
#include "toolkit/ir/builder.h"
#include "toolkit/ir/edit.h"
#include "toolkit/rewrite/match.h"
#include "toolkit/tensor/value_recipes.h"

namespace onnxmill::internal {
namespace {

// The largest channel over the median one. Less does not repay the extra Mul.
constexpr double kLeastSpread = 2;
// The power of a channel's size that is evened out. An input's goes into rows of the weight that
// share a scale, while a result's costs nothing but room for what the samples did not show.
constexpr double kShareOfInput = 0.4;
constexpr double kShareOfResult = 0.8;
// Of the largest channel. One that the samples left quieter is taken to be this large.
constexpr double kLeastSize = 1e-3;

struct Site {
  Value* value;
  std::vector<Node*> readers;  // Empty for the result of a Conv.
  bool has_channels_last = false;
  int rank = 0;
  std::vector<double> sizes;  // The largest magnitude in each channel.
};

absl::Status AddSizes(const Tensor& activation, Site& site) {
  if (activation.rank() < (site.has_channels_last ? 1 : 3)) return absl::OkStatus();
  const int axis = site.has_channels_last ? activation.rank() - 1 : 1;
  const int64_t plane = ElementCount(std::span(activation.dims()).subspan(axis + 1));
  site.rank = activation.rank();
  site.sizes.resize(activation.dims()[axis]);
  size_t channel = 0;
  int64_t left = plane;
  return ForEachRunOfFloats(activation, [&](std::span<const float> run) {
    for (const float value : run) {
      site.sizes[channel] = std::max<double>(site.sizes[channel], std::abs(value));
      if (--left > 0) continue;
      left = plane;
      if (++channel == site.sizes.size()) channel = 0;
    }
  });
}

std::vector<Site> FindSites(const NodeSet& adjustable, const NodeSet& integer_nodes,
                            const std::vector<QuantizedValue>& placement) {
  NodeSet on_codes = integer_nodes;
  for (const QuantizedValue& placed : placement) {
    const Node* producer = placed.value->producer();
    if (!placed.is_integer_result) continue;
    on_codes.insert(producer);
    if (ClampBounds(producer)) on_codes.insert(producer->input(0)->producer());
  }
  std::vector<Site> sites;
  for (const QuantizedValue& placed : placement) {
    Site site{placed.value};
    for (const Use& use : placed.value->uses()) {
      const bool reads_codes =
          placed.is_integer_result || (use.index == 0 && &use.node->graph() == placed.graph);
      if (reads_codes && (placed.is_integer_result ? on_codes : integer_nodes).contains(use.node))
        site.readers.push_back(use.node);
    }
    std::ranges::sort(site.readers, {}, &Node::id);
    site.has_channels_last = !site.readers.empty() && !site.readers[0]->Is("Conv");
    const auto suits = [&](const Node* reader) {
      return adjustable.contains(reader) && reader->Is("Conv") != site.has_channels_last;
    };
    const Node* producer = placed.value->producer();
    if (placed.is_integer_result
            ? site.readers.empty() && producer->Is("Conv") && adjustable.contains(producer)
            : !site.readers.empty() && std::ranges::all_of(site.readers, suits))
      sites.push_back(std::move(site));
  }
  return sites;
}

// What each channel is to be divided by, or nothing.
std::vector<double> DivisorsOf(const Site& site) {
  std::vector<double> sizes = site.sizes;
  if (sizes.empty()) return {};
  const double largest = std::ranges::max(sizes);
  if (largest == 0 || !std::isfinite(largest)) return {};
  for (double& size : sizes) size = std::max(size / largest, kLeastSize);
  std::vector<double> sorted = sizes;
  std::ranges::sort(sorted);
  const double median = sorted[(sorted.size() - 1) / 2];
  if (median * kLeastSpread > 1) return {};
  // Raising an input's small channels would only shrink their rows of the weight to nothing.
  for (double& size : sizes) {
    size = site.readers.empty() ? std::pow(size, kShareOfResult)
                                : std::pow(std::max(size / median, 1.0), kShareOfInput);
  }
  return sizes;
}

std::vector<double> Reciprocals(std::vector<double> values) {
  for (double& value : values) value = 1 / value;
  return values;
}

// Of this rank, with 1 on all axes after the `leading` ones.
Tensor Factors(const std::vector<double>& values, Dims leading, size_t rank) {
  leading.resize(rank, 1);
  return MakeTensor(DataType::kFloat, leading, values);
}

void ScaleWeight(const Node& node, const std::vector<double>& factors, const Dims& leading) {
  Tensor& weight = node.input(1)->initializer()->tensor;
  weight = Scaled(weight, Factors(factors, leading, weight.rank()));
}

void EqualizeInput(const Site& site, const std::vector<double>& divisors) {
  const int64_t channels = std::ssize(divisors);
  GraphBuilder builder(site.readers[0]->graph());
  const Tensor factors =
      Factors(Reciprocals(divisors), {channels}, site.has_channels_last ? 1 : site.rank - 1);
  Value* even =
      builder.AddNamed(site.value->name() + "_even", {"Mul"},
                       {site.value, builder.Constant(factors, site.value->name() + "_smoothing")});
  for (Node* reader : site.readers) {
    reader->SetInput(0, even);
    if (site.has_channels_last) {
      ScaleWeight(*reader, divisors, reader->Int("transB", 0) ? Dims{1, channels} : Dims{channels});
      continue;
    }
    // Each filter reads the channels of its group.
    const Dims& dims = reader->input(1)->constant()->dims();
    const int64_t groups = channels / dims[1];
    const int64_t filters = groups == 1 ? 1 : dims[0];
    std::vector<double> spread;
    for (int64_t filter = 0; filter < filters; ++filter) {
      const auto first = divisors.begin() + filter * groups / filters * dims[1];
      spread.insert(spread.end(), first, first + dims[1]);
    }
    ScaleWeight(*reader, spread, {filters, dims[1]});
  }
}

void EqualizeResult(const Site& site, const std::vector<double>& divisors) {
  Node& conv = *site.value->producer();
  const Dims channels = {std::ssize(divisors)};
  GraphBuilder builder(conv.graph());
  ScaleWeight(conv, Reciprocals(divisors), channels);
  if (Value* bias = conv.input(2)) {
    conv.SetInput(
        2, builder.Constant(Scaled(*bias->constant(), Factors(Reciprocals(divisors), channels, 1)),
                            bias->name()));
    EraseIfUnused(bias);
  }
  const std::string name = site.value->name();
  const std::vector<Use> uses = site.value->uses();
  site.value->set_name(conv.graph().model().FreshName(name + "_even"));
  Value* restored = builder.AddNamed(
      name + "_restored", {"Mul"},
      {site.value,
       builder.Constant(Factors(divisors, channels, site.rank - 1), name + "_smoothing")});
  restored->set_name(name);
  for (const Use& use : uses) use.node->SetInput(use.index, restored);
}

}  // namespace

absl::StatusOr<int64_t> EqualizeChannels(Model& model, const std::vector<Weight*>& weights,
                                         const NodeSet& integer_nodes,
                                         const std::vector<QuantizedValue>& placement,
                                         Calibration& calibration) {
  NodeSet adjustable;
  for (const Weight* weight : weights) {
    const Node* node = weight->uses[0].node;
    const bool suits = node->Is("Conv") ? !node->input(2) || ConstantOf(node->input(2))
                                        : ActivationOf(weight->uses[0]) != nullptr;
    if (suits && weight->uses.size() == 1 && weight->initializer->sole_user() == node)
      adjustable.insert(node);
  }
  std::vector<Site> sites = FindSites(adjustable, integer_nodes, placement);
  std::vector<const Value*> values(sites.size());
  std::ranges::transform(sites, values.begin(), &Site::value);
  MILL_RETURN_IF_ERROR(calibration.Observe(
      model, values, [&](int64_t, size_t i, const Tensor& it) { return AddSizes(it, sites[i]); }));
  int64_t changes = 0;
  for (const Site& site : sites) {
    const std::vector<double> divisors = DivisorsOf(site);
    if (divisors.empty()) continue;
    (site.readers.empty() ? EqualizeResult : EqualizeInput)(site, divisors);
    ++changes;
  }
  MILL_RETURN_IF_ERROR(SortNodes(model.graph()));
  return changes;
}

}  // namespace onnxmill::internal
