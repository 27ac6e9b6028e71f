#pragma once

#include <string>
#include <string_view>

// Spellings for what ONNX's text syntax has none for.
namespace onnxmill::internal::io {

// Whether the parser reads `name` as a plain name, and not as a type or a number.
bool IsBareName(std::string_view name);

// For places where a name can't be quoted: `name` if it is bare, else an identifier such as
// "esc__torch_2djit" for "torch-jit", from which UnescapeName gets it back.
std::string EscapeName(std::string_view name);
void UnescapeName(std::string& name);

// The shortest literal that gives the same bits. An unusual NaN is "nan(0x1234)", with its
// mantissa.
std::string FloatLiteral(float value);
std::string FloatLiteral(double value);
// Reads those, and any other literal, subnormal ones too.
template <typename Float>
Float ParseFloatLiteral(std::string_view literal);

}  // namespace onnxmill::internal::io
