test_that("forked children can search on threads after their parent has", {
  skip_on_cran()
  skip_on_os("windows")
  skip_without_cpu()
  withr::local_seed(1)
  search_thrice <- function(x, method) {
    search <- function(i) knn_graph(x, method = method, device = "cpu")
    c(list(search()), parallel::mclapply(1:2, search, mc.cores = 2))
  }
  x <- gaussian_rows(3000, 10)
  for (method in graph_methods()) {
    graphs <- in_new_process(search_thrice, x, method)
    for (child in graphs[-1]) expect_same_graph(child, graphs[[1]])
  }
})

test_that("children forked after GPU work refuse the GPU, or fall back if they may", {
  skip_without_gpu()
  withr::local_seed(1)
  # Large enough that the automatic device is the GPU.
  x <- gaussian_rows(40000, 3)
  run <- in_new_process(x = x, function(x) {
    child <- function(i) {
      gc()
      list(
        status = attr(knn_devices(), "status"),
        asked = tryCatch(knn_graph(x[1:3000, ], device = "cuda"), error = identity),
        automatic = knn_graph(x, method = "exact")
      )
    }
    list(
      before = knn_graph(x, method = "exact"),
      children = parallel::mclapply(1:2, child, mc.cores = 2),
      after = knn_graph(x, method = "exact")
    )
  })
  expect_equal(c(run$before$info$device, run$after$info$device), c("cuda:0", "cuda:0"))
  expect_same_graph(run$after, run$before)
  for (child in run$children) {
    expect_equal(child$status, "forked")
    expect_s3_class(child$asked, "warpknn_error_device")
    expect_match(conditionMessage(child$asked), "fork")
    expect_equal(child$automatic$info$device, "cpu")
    expect_true(identical(child$automatic$idx, run$before$idx))
  }
})

test_that("loading the package and small searches leave the GPU to forked children", {
  skip_without_gpu()
  devices <- in_new_process(function() {
    knn_graph(1:100)
    parallel::mclapply(1:2, function(i) knn_graph(1:100, device = "cuda")$info$device, mc.cores = 2)
  })
  expect_equal(devices, list("cuda:0", "cuda:0"))
})
