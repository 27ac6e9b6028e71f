#pragma once

#include "check/samples/sample.h"

namespace onnxmill::internal {

// A tokenizer gives `input_ids` and `attention_mask`, where a language model also wants positions
// and a cache. For a sample that has no cache at all, this adds an empty one, and counts the
// positions from the mask. It leaves any other sample as it is.
void CompletePrompt(const Model& model, Sample& sample);

}  // namespace onnxmill::internal
