// Each kernel on one thread, on 1 MiB of floats, which is what the saver hands it at a time. The
// counter "memcpy" is the kernel's speed as a share of memcpy's on the same bytes.

#include <chrono>
#include <cmath>
#include <cstring>
#include <vector>

#include "benchmark/benchmark.h"
#include "toolkit/kernels/cast.h"
#include "toolkit/kernels/hash.h"
#include "toolkit/kernels/quantize.h"
#include "toolkit/kernels/range.h"
#include "toolkit/kernels/scale_search.h"
#include "toolkit/kernels/transpose.h"

namespace onnxmill::internal::kernels {
namespace {

constexpr size_t kSide = 512;
constexpr size_t kCount = kSide * kSide;
constexpr size_t kBytes = kCount * sizeof(float);
constexpr size_t kBlock = 32;

struct Buffers {
  Buffers() {
    for (size_t i = 0; i < kCount; ++i) in[i] = std::sin(static_cast<float>(i));
  }
  std::vector<float> in = std::vector<float>(kCount);
  std::vector<float> out = std::vector<float>(kCount);
  std::vector<float> scales = std::vector<float>(kSide, 0.01F);
  std::vector<uint16_t> halves = std::vector<uint16_t>(kCount);
  std::vector<uint8_t> codes = std::vector<uint8_t>(kCount);
  std::vector<uint8_t> zero_points = std::vector<uint8_t>(kSide);
};

// The kernel and memcpy take turns, so that drift affects both alike.
void Measure(benchmark::State& state, void (*kernel)(Buffers&)) {
  using Clock = std::chrono::steady_clock;
  Buffers buffers;
  std::chrono::duration<double> copying{};
  std::chrono::duration<double> computing{};
  while (state.KeepRunning()) {
    const auto start = Clock::now();
    std::memcpy(buffers.out.data(), buffers.in.data(), kBytes);
    benchmark::ClobberMemory();
    const auto middle = Clock::now();
    kernel(buffers);
    const std::chrono::duration<double> taken = Clock::now() - middle;
    state.SetIterationTime(taken.count());
    copying += middle - start;
    computing += taken;
  }
  state.SetBytesProcessed(state.iterations() * static_cast<int64_t>(kBytes));
  state.counters["memcpy"] = copying / computing;
}

void Register(const char* name, void (*kernel)(Buffers&)) {
  benchmark::RegisterBenchmark(name, Measure, kernel)
      ->UseManualTime()
      ->Unit(benchmark::kMicrosecond);
}

void RegisterAll() {
  Register("to fp16", [](Buffers& b) { FloatToHalf(b.in.data(), kCount, b.halves.data()); });
  Register("to bf16", [](Buffers& b) { FloatToBfloat(b.in.data(), kCount, b.halves.data()); });
  Register("from fp16", [](Buffers& b) { HalfToFloat(b.halves.data(), kCount, b.out.data()); });
  Register("range", [](Buffers& b) { benchmark::DoNotOptimize(FindRange(b.in.data(), kCount)); });
  Register("hash", [](Buffers& b) { benchmark::DoNotOptimize(Hash(b.in.data(), kBytes)); });
  Register("transpose", [](Buffers& b) {
    Transpose(b.in.data(), kSide, kSide, kSide, sizeof(float), b.out.data(), kSide);
  });
  Register("column magnitudes",
           [](Buffers& b) { RaiseColumnMagnitudes(b.in.data(), kSide, kSide, b.out.data()); });
  Register("to int8", [](Buffers& b) {
    QuantizeColumns(b.in.data(), kSide, kSide, b.scales.data(), b.zero_points.data(), {-127, 127},
                    b.codes.data(), kSide);
  });
  Register("4-bit scale search", [](Buffers& b) {
    for (size_t row = 0; row < kSide; row += kBlock)
      SearchScales(&b.in[row * kSide], kBlock, kSide, b.scales.data(), 4, true, b.out.data(),
                   b.codes.data());
  });
}

}  // namespace
}  // namespace onnxmill::internal::kernels

int main(int argc, char** argv) {
  onnxmill::internal::kernels::RegisterAll();
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
}
