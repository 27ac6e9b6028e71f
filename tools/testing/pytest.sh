#!/usr/bin/env bash
# Runs pytest in the environment that ./bazelw made for the tests. ONNXMILL_TEST_OVERLAY may name a
# folder of that environment whose packages come first.
python=${ONNXMILL_TEST_PYTHON:?run the tests through ./bazelw}
export ORT_DISABLE_TELEMETRY=1
export PYTHONPATH=${ONNXMILL_TEST_OVERLAY:+${python%/bin/*}/$ONNXMILL_TEST_OVERLAY:}$PWD/python
# Until it is bundled, the module needs the compiler's libstdc++ to be the one of its process.
if [[ -e python/onnxmill/_native.so ]]; then export LD_PRELOAD=$ONNXMILL_BUILD_LIBRARIES/lib/libstdc++.so.6; fi
exec "$python" -B -m pytest -q --rootdir=. -c pyproject.toml "--basetemp=$TEST_TMPDIR/pytest" "$@"
