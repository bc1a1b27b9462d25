#!/usr/bin/env bash
# Usage: stage_python.sh FOLDER, from the top of the repository, after `bazel build //:installed`.
# Makes FOLDER/objwire, a Python package that holds its own copy of the libraries.
set -euo pipefail
package=$1/objwire
built=${BUILT:-bazel-bin}
install -D -m 644 -t "$package" client/python/objwire/{*.py,*.pyi,py.typed}
install -s -t "$package" "$built"/{client/python/objwire/_native.so,client/libobjwire.so,runtime/libobjwire-runtime.so}
tools/set_rpath.sh . "$package"/*.so
