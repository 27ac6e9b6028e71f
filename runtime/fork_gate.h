#pragma once

#include <mutex>
#include <shared_mutex>

namespace onnxmill::internal {

// A child that is forked while another thread is inside ONNX Runtime would inherit that thread's
// locks, held for ever. So calls into it hold this shared, and a fork holds it alone. In the child
// it is free.
std::shared_mutex& ForkGate();

}  // namespace onnxmill::internal
