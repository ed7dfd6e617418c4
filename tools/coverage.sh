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

# Threads share gcov's counters. On several cores they lose counts, or if the counters are atomic
# spend nearly all their time on them, so everything runs on one core.
core=$(taskset --cpu-list --pid $$ | sed 's/.*[^0-9]//')
WARPKNN_CUDA=no taskset --cpu-list "$core" Rscript "$root/tools/coverage.R"
