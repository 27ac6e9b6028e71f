#pragma once

#include "targets/ort/kernels.h"
#include "targets/ort/workarounds.h"

namespace onnxmill::internal::ort {

// MatMulNBits and GatherBlockQuantized, which can share one copy of the codes: [N, blocks, bytes].
class NBitsForm : public BlockForm {
 public:
  explicit NBitsForm(Provider provider) : provider_(provider) {}

  int64_t least_opset() const override;
  BlockScheme::Codes symmetric_codes() const override { return BlockScheme::Codes::kCentred; }
  bool multiplies_in_int8() const override { return provider_ == Provider::kCpu; }
  absl::Status Lower(const Weight& weight, const WeightUse& use, Lowering& lowering) const override;

 private:
  Provider provider_;
};

// Chooses that form wherever it suits.
class OwnQuantization : public QuantizeWorkarounds {
 public:
  explicit OwnQuantization(Provider provider) : form_(provider) {}

  const BlockForm* ChooseBlockForm(const Weight& weight, const BlockFormat& format,
                                   ShapeAnalysis& shapes) const override;

 private:
  NBitsForm form_;
};

}  // namespace onnxmill::internal::ort
