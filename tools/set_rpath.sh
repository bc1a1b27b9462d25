#!/usr/bin/env bash
# Usage: set_rpath.sh FOLDER FILE..., where FOLDER holds objwire's libraries, relative to each file.
# Drops the paths into the build tree, and keeps the absolute ones that a toolchain added.
set -euo pipefail
for file in "${@:2}"; do
  kept=$(patchelf --print-rpath "$file" | tr : '\n' | sed -n 's,^/,:/,p' | sort -u | tr -d '\n')
  patchelf --set-rpath "\$ORIGIN/$1$kept" "$file"
done
