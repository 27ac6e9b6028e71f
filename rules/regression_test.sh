#!/usr/bin/env bash
# What onnx_regression_test runs, once the rule has filled in the names between at signs.
set -euo pipefail

options=()
baseline=@BASELINE@
if [[ $baseline ]]; then
  # Under `bazel run` it is the source file, so that --update-baseline can rewrite it.
  if [[ ${BUILD_WORKSPACE_DIRECTORY:-} && -e $BUILD_WORKSPACE_DIRECTORY/$baseline ]]; then
    baseline=$BUILD_WORKSPACE_DIRECTORY/$baseline
  fi
  options+=(--baseline "$baseline")
fi
if [[ ${TEST_TOTAL_SHARDS:-} ]]; then
  touch "$TEST_SHARD_STATUS_FILE"
  options+=(--shard "$((TEST_SHARD_INDEX + 1))/$TEST_TOTAL_SHARDS")
fi
if [[ ${TESTBRIDGE_TEST_ONLY:-} ]]; then options+=(--filter "$TESTBRIDGE_TEST_ONLY"); fi
if [[ ${TEST_TMPDIR:-} ]]; then options+=(--temp-dir "$TEST_TMPDIR"); fi
if [[ ${XML_OUTPUT_FILE:-} == *.xml ]]; then options+=(--report "$XML_OUTPUT_FILE"); fi
if [[ ${TEST_UNDECLARED_OUTPUTS_DIR:-} ]]; then
  options+=(--report "$TEST_UNDECLARED_OUTPUTS_DIR/zoo.json")
  options+=(--report "$TEST_UNDECLARED_OUTPUTS_DIR/zoo.html")
fi
exec @ONNXMILL@ zoo @ARGUMENTS@ "${options[@]}" "$@"
