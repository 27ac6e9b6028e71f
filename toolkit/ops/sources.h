#pragma once

#include <span>
#include <string_view>

#include "toolkit/ops/operators.h"

// What the table of operators is made from, beside onnx's schemas.
namespace onnxmill::internal {

// The descriptions in rows.cc. They leave `domain` empty.
std::span<const Operator> StandardRows();
std::span<const Operator> MicrosoftRows();

// One version of an operator that ONNX Runtime has and onnx has not.
struct RuntimeSchema {
  std::string_view domain;
  std::string_view name;
  int since_version;
  bool deprecated;
  int min_inputs;
  int min_outputs;
  // Lists, which Parse reads when the operator is first met.
  std::string_view inputs;
  std::string_view outputs;
  std::string_view types;
  std::string_view attributes;

  Signature Parse() const;
};

// By domain, name and version.
std::span<const RuntimeSchema> RuntimeSchemas();

}  // namespace onnxmill::internal
