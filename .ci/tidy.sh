#!/bin/bash
# Runs the checks of .clang-tidy on the host C++ below the R glue. No R include path is given, so
# this also proves that those layers build without R.
#
# Most checks spend most of their time in the standard headers, so they read each folder as one
# unit. A "redefinition" there means that two files of a folder use one private name: rename one.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
flags=(-std=c++17 -DNDEBUG "-I$PWD/src")

# Checks the files named on the standard input, $1 to a process, with the changes $2 to the list of
# checks and with any further flags.
tidy() {
  printf '%s\n' "${flags[@]}" "${@:3}" >"$work/compile_flags.txt"
  xargs -r -P "$(nproc)" -n "$1" clang-tidy --quiet --config-file=.clang-tidy --checks="$2" \
    -p "$work" 2>&1 | sed '/^[0-9]* warnings* generated\.$/d'
}

unit() { printf '#include "%s"  // NOLINT(bugprone-suspicious-include)\n' "${@/#/$PWD/}"; }

mapfile -t core < <(find src/core -name '*.cpp' | sort)
mapfile -t rest < <(find src/backends.cpp src/cpu src/cuda -name '*.cpp' | sort)
unit "${core[@]}" >"$work/core.cpp"
unit "${rest[@]}" >"$work/rest.cpp"
hooks=tests/hooks/no_gpu.cpp
status=0
printf '%s\n' "$work"/*.cpp "$hooks" |
  tidy 1 '-clang-analyzer-*,-misc-unused-using-decls' || status=1

# The two left out above look only at the file that they are given.
files=("${core[@]}" "${rest[@]}" "$hooks")
clang++ "${flags[@]}" -fpch-instantiate-templates -include core/backend/backend.h \
  -x c++-header tools/precompiled.h -o "$work/pch"
printf '%s\n' "${files[@]}" |
  tidy 16 '-bugprone-*,-concurrency-*,-misc-*,-performance-*' -include-pch "$work/pch" || status=1
# This one walks all the headers of a file, so it is given only those with a `using` that is neither
# an alias nor a directive.
{ grep -l -P '^(?!\s*//).*\busing\b(?! namespace | \w+ =)' "${files[@]}" || true; } |
  tidy 1 '-*,misc-unused-using-decls' || status=1
exit $status
