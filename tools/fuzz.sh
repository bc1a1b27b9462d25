#!/usr/bin/env bash
# Usage: fuzz.sh TARGET SECONDS FOLDER, from the top of the repository, after its fuzzer is built.
# FOLDER keeps the inputs found, and any that fails. It starts from the repository's corpus.
set -euo pipefail
target=$1
corpus=$3/$target
mkdir -p "$corpus"
count=0
while IFS= read -r line; do
  count=$((count + 1))
  basenc --base16 --decode <<<"${line^^}" >"$corpus/seed-$count"
done <"tests/fuzz/corpus/$target.hex"
exec "bazel-bin/tests/fuzz/${target}_fuzzer" -max_total_time="$2" -timeout=10 -max_len=2048 \
  -verbosity=0 -print_final_stats=1 -artifact_prefix="$3/$target-" "$corpus"
