#!/usr/bin/env bash
# Runs pytest in the environment that ./bazelw made for the tests.
exec "${ONNXMILL_TEST_PYTHON:?run the tests through ./bazelw}" -B -m pytest -q \
  --rootdir=. -c pyproject.toml "--basetemp=$TEST_TMPDIR/pytest" "$@"
