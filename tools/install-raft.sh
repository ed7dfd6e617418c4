#!/bin/sh
# Installs the pinned RAFT from NVIDIA's wheels, once, and prints its folder. Does nothing unless
# the toolkit that configure would choose is CUDA 13, which the wheels are built for.
set -eu
raft_version=26.10.0
logger_version=0.3.0

nvcc=${NVCC:-${CUDA_HOME:+$CUDA_HOME/bin/nvcc}}
[ -n "$nvcc" ] || nvcc=$(command -v nvcc) || nvcc=/usr/local/cuda/bin/nvcc
"$nvcc" --version 2>/dev/null | grep -q 'release 13\.' || exit 0

# The installed package loads librmm from here, so the folder has to last.
home=${XDG_DATA_HOME:-$HOME/.local/share}/warpknn/raft-$raft_version
if [ ! -d "$home" ]; then
  python3 -m pip --version >/dev/null 2>&1 || "$(dirname "$0")/apt-install.sh" python3-pip >&2
  mkdir -p "$(dirname "$home")"
  work=$(mktemp -d "$home.XXXXXX")
  trap 'rm -rf "$work"' EXIT
  # Their dependencies are cuBLAS and its kin, which only libraft.so needs, and that is not linked.
  python3 -m pip install --no-deps --only-binary :all: --target "$work/raft" \
    "libraft-cu13==$raft_version" "librmm-cu13==$raft_version" \
    "rapids-logger==$logger_version" >&2
  mv -T "$work/raft" "$home"
fi
echo "$home"
