withr::local_options(
  list(warpknn.threads = 2, warpknn.device = NULL, warpknn.gpu_memory = NULL),
  .local_envir = teardown_env()
)
