#!/usr/bin/env bash
# Runs a test with the Python that the module was built for. Python would look for a script's
# neighbours beside its source, and so miss what was built.
PYTHONPATH=$PWD/client/python:$PWD/tests/support:$PWD/$(dirname "$1") exec python3 -B -P tools/run_python_test.py "$@"
