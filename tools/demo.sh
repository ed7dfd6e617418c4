#!/bin/sh
# Installs everything on Debian or Ubuntu, builds the neighbour graph of Fashion-MNIST, and draws
# its UMAP in fashion-umap.png at the top of the repository.
set -eu
cd "$(dirname "$0")/.."

tools/install.sh dataset-fashion-mnist
Rscript tools/demo.R
