# What .ci/check-layers.sh prints about a small src/ in which `file` includes `header`.
layer_faults <- function(file, header) {
  src <- withr::local_tempdir()
  present <- c(
    "glue/errors.h", "backends.h", "core/base/types.h", "core/search/planner.h", "cpu/knn/exact.h",
    "cuda/backend.h", "cuda/knn/scan.cuh", "cuda/views.cuh", "cuda/block/ring.cuh",
    "cuda/warp/lanes.cuh", "cuda/runtime/launch.cuh"
  )
  for (path in file.path(src, c(present, file))) {
    dir.create(dirname(path), recursive = TRUE, showWarnings = FALSE)
    writeLines("#pragma once", path)
  }
  writeLines(paste("#include", header), file.path(src, file))
  script <- test_path("..", "..", ".ci", "check-layers.sh")
  result <- processx::run(script, src, error_on_status = FALSE)
  expect_identical(result$status != 0, nzchar(result$stdout))
  result$stdout
}

test_that("includes along the arrows pass", {
  allowed <- c(
    "r_new.cpp" = '"backends.h"',
    "r_new.cpp" = "<Rcpp/Lightest>",
    "backends.cpp" = '"cuda/backend.h"',
    "cpu/new.cpp" = '"core/base/types.h"',
    "core/knn/new.cpp" = "<vector>",
    "core/verbs/new.cpp" = '"core/search/planner.h"',
    "glue/new.cpp" = '"backends.h"',
    "cuda/knn/new.cu" = '"cuda/runtime/launch.cuh"',
    "cuda/block/new.cuh" = '"cuda/warp/lanes.cuh"',
    "cuda/warp/new.cuh" = "<cuda/iterator>",
    "cuda/runtime/provider_raft.cu" = "<rmm/error.hpp>"
  )
  for (i in seq_along(allowed)) {
    expect_identical(layer_faults(names(allowed)[[i]], allowed[[i]]), "")
  }
})

test_that("any other include fails, however it is spelled", {
  forbidden <- list(
    "r_new.cpp" = c('"cpu/knn/exact.h"', '"cuda/backend.h"'),
    "backends.cpp" = c('"glue/errors.h"', '"cuda/knn/scan.cuh"', "<cuda_runtime.h>"),
    "core/knn/new.h" = c('"cpu/knn/exact.h"', '"backends.h"', "<Rdefines.h>", "<warpknn_api.h>"),
    "core/knn/a.inl" = c('"../cpu/scan.h"', '"core/../cpu/scan.h"', "<cpu/knn/exact.h>", "HEADER"),
    "cpu/new.cpp" = c('"cuda/backend.h"', "<Eigen/Core>", "<cublas_v2.h>"),
    "cuda/new.cu" = c('"cpu/knn/exact.h"', "<R.h>", "<raft/core/resources.hpp>"),
    "cuda/absent.cpp" = c('"cuda/knn/scan.cuh"', "<cuda_runtime.h>"),
    "cuda/tuning.cuh" = c('"cuda/block/ring.cuh"', '"cuda/runtime/launch.cuh"'),
    "cuda/block/new.cuh" = c('"cuda/knn/scan.cuh"', '"cuda/runtime/launch.cuh"'),
    "cuda/warp/new.cuh" = c('"cuda/block/ring.cuh"', "<cuda/block/ring.cuh>"),
    "cuda/runtime/new.cu" = c('"cuda/knn/scan.cuh"', '"cuda/warp/lanes.cuh"', "<rmm/error.hpp>"),
    "core/knn/new.cpp" = '"core/search/planner.h"',
    "core/new.cpp" = "<vector>",
    "cpu/other/new.cpp" = "<vector>",
    "other/new.cpp" = "<vector>"
  )
  for (file in names(forbidden)) {
    for (header in forbidden[[file]]) {
      expect_match(layer_faults(file, header), paste0(file, ":1: #include ", header), fixed = TRUE)
    }
  }
})
