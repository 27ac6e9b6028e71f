#pragma once

#include "targets/ort/workarounds.h"

namespace onnxmill::internal::ort {

// MatMulNBits and GatherBlockQuantized, which can share one copy of the codes: [N, blocks, bytes].
class NBitsForm : public BlockForm {
 public:
  // How the kernels of a provider differ.
  struct Kernel {
    bool multiplies_in_int8 = false;
    bool takes_bias = false;
    // Without zero points, the codes of a lookup are meant to be centred. Some kernels take 0.
    bool needs_zero_points = false;
  };

  explicit NBitsForm(Kernel kernel) : kernel_(kernel) {}

  const Kernel& kernel() const { return kernel_; }

  int64_t least_opset() const override;
  BlockScheme::Codes symmetric_codes() const override { return BlockScheme::Codes::kCentred; }
  bool multiplies_in_int8() const override { return kernel_.multiplies_in_int8; }
  absl::Status Lower(const Weight& weight, const WeightUse& use, Lowering& lowering) const override;

 private:
  Kernel kernel_;
};

// Chooses that form wherever it suits.
class OwnQuantization : public QuantizeWorkarounds {
 public:
  explicit OwnQuantization(NBitsForm::Kernel kernel) : form_(kernel) {}

  const BlockForm* ChooseBlockForm(const Weight& weight, const BlockFormat& format,
                                   ShapeAnalysis& shapes) const override;

 private:
  NBitsForm form_;
};

}  // namespace onnxmill::internal::ort
