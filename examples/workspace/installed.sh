#!/usr/bin/env bash
exec onnxmill "$@"
