#!/bin/bash
# Runs every benchmark that docs/performance.md quotes for one device, and copies what they print to
# bench/results/DEVICE.txt. One that fails does not stop the others, but the run then fails.
#
#   bench/all.sh cpu|cuda [--NAME=VALUE ...]
#
# Further arguments go to run.R, which makes the sets. DATA names their folder, and PYTHON a Python
# with the packages of requirements.txt.
set -euo pipefail
cd "$(dirname "$0")/.."
device=$1
shift
data=${DATA:-bench/data}
python=${PYTHON:-python3}
threads=$(nproc)
failures=0

run() {
  local script=bench/$1.R
  shift
  echo "## $script ${*//$data/DATA}"
  Rscript "$script" "$@" || failures=$((failures + 1))
}

on_cuda() {
  run job "$data" cuda fashion pcs50
  for set in fashion pcs50; do
    run umap "$data" "$set" cuda "$threads" 0
    run tsne "$data" "$set" cuda "$threads" 0
  done
  run cluster "$data" pcs50 cuda
  run metrics "$data" cuda
  run words cuda 100000
  run tfidf "$data" cuda
  run updates "$data" cuda text 200
  run groups "$data" cuda towns pcs50
  run choices "$data" cuda fashion text pcs50 gauss towns cube far table
  run threads "$data" cuda
  run growth cuda 500000
}

on_cpu() {
  export OPENTSNE_PYTHON=$python
  run job "$data" cpu fashion
  run seurat "$data" cpu "$threads"
  for set in fashion Shuttle Satellite DNA LetterRecognition; do
    run umap "$data" "$set" cpu "$threads" 3
  done
  for set in fashion fashion-20k Satellite DNA Vehicle; do
    run tsne "$data" "$set" cpu "$threads" 1
  done
  for set in fashion pcs50-200k LetterRecognition Satellite DNA; do
    run cluster "$data" "$set" cpu "$threads" 1 0.3 2
  done
  run words cpu 20000 1
  run tfidf "$data" cpu
  run updates "$data" cpu pcs50-200k 5000
  run answers 1000000 2 "$threads"
  run groups "$data" cpu towns
  run choices "$data" cpu fashion pcs50-105k towns-200k table-200k
  run snn "$data" cpu 1 200000
  run shards "$data" cpu pcs50-105k
  run growth cpu 100000
  run oversized "$data" 600
}

mkdir -p bench/results
{
  Rscript bench/run.R --device="$device" --data="$data" --python="$python" "$@" >&2 ||
    failures=$((failures + 1))
  "on_$device"
  echo "## $failures failed"
  exit $((failures > 0))
} | tee "bench/results/$device.txt"
