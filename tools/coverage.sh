#!/bin/sh
# Measures which lines the package's suite runs on the CPU, and fails if a test fails or a layer has
# under 90%. Needs Debian or Ubuntu, and the packages that tools/test.sh installs.
# The lines that were missed are listed in missed.csv, in the new folder $1 or a temporary one.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
export WARPKNN_TEST_HOOKS=yes
"$root/tools/apt-install.sh" gcovr r-cran-covr

work=${1:-$(mktemp -d)}
mkdir -p "$work"
cd "$work"
R CMD build --no-build-vignettes "$root"
tar -x -z -f warpknn_*.tar.gz

# R's own -O2 stays, since the vector kernels crawl without it.
printf 'CXX17FLAGS += -g0 --coverage\nLDFLAGS += --coverage\n' >Makevars
mkdir library
export R_LIBS="$PWD/library" R_ENABLE_JIT=0
WARPKNN_CUDA=no R_MAKEVARS_USER=$PWD/Makevars MAKEFLAGS=${MAKEFLAGS:--j$(nproc)} \
  R CMD INSTALL --with-keep.source --with-keep.parse.data --no-byte-compile warpknn

# Threads share gcov's counters. On several cores they lose counts, or if the counters are atomic
# spend nearly all their time on them, so the suite runs on one core. covr traces only this process,
# since that takes seconds and the tests start many others.
core=$(taskset --cpu-list --pid $$ | sed 's/.*[^0-9]//')
RUNNER=$root/tools/test.R TESTTHAT_PARALLEL=false taskset --cpu-list "$core" Rscript -e '
  coverage <- covr::environment_coverage(asNamespace("warpknn"), Sys.getenv("RUNNER"))
  write.csv(covr::tally_coverage(coverage, by = "line"), "r-lines.csv")' warpknn/tests/testthat

Rscript "$root/tools/coverage.R"
