#include <iostream>

#include "onnxmill/onnxmill.h"

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const absl::StatusOr<onnxmill::Report> report = onnxmill::Inspect(argv[1]);
  std::cout << (report.ok() ? report->text : report.status().ToString());
  return report.ok() ? 0 : 1;
}
