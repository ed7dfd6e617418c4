configure_gpu <- function(...) configure(..., NVCC = caching_nvcc(), WARPKNN_CUDA_ARCH = "75")

test_that("RAFT from pip gives a library that loads with no search path", {
  run <- configure_gpu(RAFT_HOME = mock_raft("pip"), CONDA_PREFIX = tempdir())
  expect_gpu_build(run, "raft")

  src <- file.path(run$dir, "src")
  writeLines("#include <rmm/cuda_stream.hpp>", file.path(src, "cuda/runtime/provider_raft.cu"))
  callr::rcmd("SHLIB", "glue.cpp", wd = src, fail_on_status = TRUE)
  needs <- processx::run("ldd", "glue.so", wd = src)$stdout
  expect_match(needs, "librapids_logger.so => .*raft home")
})

test_that("an active conda environment is used if it has RAFT, unless WARPKNN_RAFT=no", {
  prefix <- mock_raft("conda")
  expect_gpu_build(configure_gpu(CONDA_PREFIX = prefix), "raft")
  expect_gpu_build(configure_gpu(CONDA_PREFIX = prefix, WARPKNN_RAFT = "no"))
  expect_refusal(configure_gpu(CONDA_PREFIX = tempdir(), WARPKNN_RAFT = "yes"), "neither RAFT_HOME")
})

test_that("a RAFT that fails the probe leaves the toolkit build, and the reason", {
  run <- configure_gpu(RAFT_HOME = mock_raft("pip", minor = 8))
  expect_gpu_build(run)
  expect_match(run$output, "toolkit alone: .*RAFT 26.10")

  home <- mock_raft("conda")
  unlink(file.path(home, "lib", "librmm.so"))
  expect_refusal(configure_gpu(RAFT_HOME = home, WARPKNN_RAFT = "yes"), "cannot link RMM")
})

test_that("a wrong setting of RAFT is an error that names it", {
  expect_refusal(configure(WARPKNN_RAFT = "true"), "WARPKNN_RAFT is 'true'")
  expect_refusal(configure(WARPKNN_RAFT = "yes"), "WARPKNN_RAFT is yes, but nvcc is neither")
  expect_refusal(configure_gpu(RAFT_HOME = "/nonexistent"), "RAFT_HOME is '/nonexistent'")
})
