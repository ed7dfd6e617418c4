#!/bin/sh
# The host code under AddressSanitizer and UndefinedBehaviorSanitizer, on Debian or Ubuntu. Any
# report is a failure. Needs the R packages that tools/test.sh installs.
#
#   sanitize.sh build FOLDER            builds the package and the fuzz targets in FOLDER
#   sanitize.sh test FOLDER [PATTERN]   runs the test files that match, by default all
#   sanitize.sh fuzz FOLDER [FLAG...]   runs each target for two minutes, or as libFuzzer's flags say
#
# FOLDER/src/fuzz_NAME FILE repeats a failure from the input that the fuzzer has saved.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
export WARPKNN_TEST_HOOKS=yes

build() {
  "$root/tools/apt-install.sh" clang libclang-rt-dev llvm
  (cd "$root" && cp -R -u DESCRIPTION NAMESPACE R configure data inst src "$work")
  mkdir -p library tests
  cp -R -u "$root/tests/hooks" tests
  TOOLS=$root/tools R_MAKEVARS_USER=$root/tools/sanitize/Makevars WARPKNN_CUDA=no \
    MAKEFLAGS="${MAKEFLAGS:--j$(nproc)} -s" R CMD INSTALL --no-test-load -l library .
}

# R is not built with the sanitizers, so their runtime is preloaded, and R's leaks are not ours.
# Reports go to files, since a test may expect a process that it starts to fail.
run_tests() {
  rm -f report.*
  runtime=$(clang++ -print-file-name="libclang_rt.asan-$(uname -m).so")
  status=0
  R_LIBS=$work/library${R_LIBS:+:$R_LIBS} LD_PRELOAD="$runtime libstdc++.so.6" \
    ASAN_OPTIONS="detect_leaks=0:malloc_context_size=5:allocator_may_return_null=1:log_path='$work/report'" \
    UBSAN_OPTIONS="print_stacktrace=1:log_path='$work/report'" WARPKNN_TEST_FILES=$1 \
    setarch --addr-no-randomize Rscript "$root/tools/test.R" "$root/tests/testthat" || status=1
  for report in report.*; do
    [ -f "$report" ] && cat "$report" && status=1
  done
  return $status
}

fuzz() {
  for target in src/fuzz_*; do
    corpus=corpus/${target#src/}
    mkdir -p "$corpus"
    UBSAN_OPTIONS=print_stacktrace=1 setarch --addr-no-randomize "$target" -max_total_time=120 \
      -max_len=256 -len_control=0 -timeout=60 -print_funcs=0 "$@" "$corpus" >fuzz.log 2>&1 ||
      { tail -n 100 fuzz.log && return 1; }
    echo "$target: $(tail -n 1 fuzz.log)"
  done
}

mkdir -p "${2:?is the folder. See the top of $0.}"
cd "$2"
work=$PWD
case $1 in
  build) build ;;
  test) run_tests "${3:-}" ;;
  fuzz) shift 2 && fuzz "$@" ;;
  *) echo "The first argument must be build, test or fuzz." >&2 && exit 2 ;;
esac
