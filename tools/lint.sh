#!/usr/bin/env bash
# Usage: lint.sh [--fix], from the top of the repository, with compile_commands.json in place.
set -uo pipefail

files() { git ls-files --cached --others --exclude-standard -- "$@"; }
mapfile -t cpp < <(files '*.cc' '*.cpp' '*.h' '*.proto')
mapfile -t starlark < <(files '*BUILD' '*WORKSPACE' '*.bzl')
mapfile -t shell < <(files '*.sh' dev .ci/run tools/debian/postinst)
mapfile -t python < <(files '*.py' '*.pyi')

if [[ ${1-} == --fix ]]; then
  clang-format-22 -i "${cpp[@]}"
  buildifier "${starlark[@]}"
  ruff format --quiet "${python[@]}"
fi

mapfile -t compiled < <(files '*.cc')

status=0
check() {
  echo "lint: $1"
  "$@" || status=1
}
check clang-format-22 --dry-run --Werror "${cpp[@]}"
# The build uses Bazel's built-in C++ rules on purpose; see .bazelrc.
check buildifier -mode=check -lint=warn \
  -warnings=-native-cc-binary,-native-cc-library,-native-cc-test,-native-cc-import,-native-cc-toolchain,-native-cc-toolchain-suite,-native-sh-test "${starlark[@]}"
check shellcheck -x "${shell[@]}"
check ruff check --quiet "${python[@]}"
check ruff format --quiet --check "${python[@]}"
mapfile -t typed < <(files '*.py' '*.pyi' ':!tests' ':!*_test.py')
check mypy --strict --no-error-summary "${typed[@]}"
check python3 tools/check_deps.py < <(./dev bazel query --output=xml 'kind("cc_.* rule", //...)')
echo "lint: clang-tidy-22"
xargs -d '\n' -n 1 -P "$(nproc)" clang-tidy-22 -p . --quiet \
  < <(printf '%s\n' "${compiled[@]}") 2> >(grep -v ' generated\.$' >&2) || status=1
exit $status
