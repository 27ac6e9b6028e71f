#!/usr/bin/env bash
# Runs pytest in the environment that ./bazelw made for the tests. ONNXMILL_TEST_OVERLAY may name a
# folder of that environment whose packages come first.
python=${ONNXMILL_TEST_PYTHON:?run the tests through ./bazelw}
export ORT_DISABLE_TELEMETRY=1
export PYTHONPATH=${ONNXMILL_TEST_OVERLAY:+${python%/bin/*}/$ONNXMILL_TEST_OVERLAY:}$PWD/python
# Until it is bundled, the module needs the compiler's libstdc++ to be the one of its process.
# A sanitizer's library must come before that, and would report what Python never frees.
if [[ -e python/onnxmill/_native.so ]]; then
  sanitizer=$(ldd python/onnxmill/_native.so | grep -o '/[^ ]*/lib[at]san[^ ]*')
  export LD_PRELOAD=${sanitizer:+$sanitizer:}$ONNXMILL_BUILD_LIBRARIES/lib/libstdc++.so.6
  export ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0
fi
exec "$python" -B -m pytest -q --rootdir=. -c pyproject.toml "--basetemp=$TEST_TMPDIR/pytest" "$@"
