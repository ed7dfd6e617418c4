#!/bin/sh
# Fails, printing the lines at fault, if an #include in src/ goes against the layers:
#
#   r_* -> backends -> cpu/ or cuda/ -> core/
#   in cuda/: algorithms -> block/ -> warp/, and algorithms -> runtime/
set -eu
cd "$(dirname "$0")/../src"

includes=$(grep -r -n -E --include='*.h' --include='*.cpp' --include='*.cu' --include='*.cuh' \
  '^ *# *include' -- *)
status=0

# Files whose path starts with the pattern $1 may not include a path that starts with $2, unless
# it also starts with $3.
forbid() {
  if printf '%s\n' "$includes" | grep -E "^($1)[^:]*:[0-9]+: *# *include *[<\"]($2)" |
    grep -v -E "include *[<\"](${3:-$})"; then
    status=1
  fi
}

r_headers='r_|Rcpp|Eigen/|R\.h|Rinternals|Rmath|R_ext/'
cuda_headers='cuda[_.]|cub/|thrust/|mma\.h|cooperative_groups'

# Paths start at src/, or the rules below would not see them.
forbid '' '\.\./|block/|warp/|runtime/'
forbid 'core/|cpu/|cuda/|backends' "$r_headers"
forbid 'core/|cpu/|cuda/' 'backends'
forbid 'core/|cpu/|r_|backends|cuda/absent' "$cuda_headers"
forbid 'core/|cuda/|r_' 'cpu/'
forbid 'core/|cpu/|r_' 'cuda/'

# One file is compiled with RAFT's flags.
if printf '%s\n' "$includes" | grep -E 'include *[<"](raft|rmm|rapids_logger)/' |
  grep -v '^cuda/runtime/provider_raft\.cu:'; then
  status=1
fi

# Every layer of cuda/ may use its constants and plain types. The closing quote tells our cuda/
# from the toolkit's <cuda/...>.
shared='cuda/(tuning|views|backend|diagnostics)\.'
forbid 'cuda/block/' 'cuda/.*"' "$shared|cuda/block/|cuda/warp/"
forbid 'cuda/warp/' 'cuda/.*"' "$shared|cuda/warp/"
forbid 'cuda/runtime/' 'cuda/.*"' "$shared|cuda/runtime/"
exit $status
