test_that("a GPU that the suite requires is there", {
  skip_if_not(is_switched_on("WARPKNN_TEST_GPU"), "no GPU is required")
  expect_equal(attr(knn_devices(), "status"), "available")
})

test_that("each GPU is listed with its capability and shared memory", {
  skip_without_gpu()
  devices <- knn_devices()
  expect_equal(devices$device[[1]], "cuda:0")
  expect_true(all(numeric_version(devices$compute_capability) >= "7.5"))
  expect_true(all(devices$shared_default == 49152))
  expect_true(all(devices$shared_opt_in >= 65536))
  expect_true(all(devices$memory > 1e9))
  expect_error(
    knn_graph(1:20, device = paste0("cuda:", nrow(devices))),
    class = "warpknn_error_device"
  )
})

test_that("without a GPU, the reason is given and only automatic requests run", {
  run <- in_new_process(env = c(CUDA_VISIBLE_DEVICES = "-1"), function() {
    list(
      devices = knn_devices(),
      asked = tryCatch(knn_graph(1:20, device = "cuda"), error = identity),
      automatic = knn_graph(sqrt(1:40000), 2)$info$device
    )
  })
  squish <- function(text) gsub("\\s+", " ", text)
  expect_equal(dim(run$devices), c(0, 6))
  expect_true(attr(run$devices, "status") %in% c("not built", "no driver", "no device"))
  expect_s3_class(run$asked, "warpknn_error_device")
  expect_match(squish(conditionMessage(run$asked)), attr(run$devices, "reason"), fixed = TRUE)
  expect_equal(run$automatic, "cpu")
})

test_that("devices print as a table, or as the reason that there are none", {
  two <- list(
    status = "available", reason = "", name = c("Large", "Small"), major = 9:8, minor = c(0L, 6L),
    memory = c(8e10, 1e10), shared_default = c(49152, 49152), shared_opt_in = c(232448, 101376)
  )
  none <- c(list(status = "no driver", reason = "The cause. The cure."), lapply(two[-2:-1], `[`, 0))
  two <- c(two, runtime = "RAFT", runtime_version = "26.10.0")
  expect_snapshot({
    new_devices(two)
    new_devices(none)
  })
})
