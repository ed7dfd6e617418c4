test_that("every row within the radius is found, under every metric", {
  withr::local_seed(1)
  x <- 7 * gaussian_rows(300, 9)
  expect_radius(x, 20)
  expect_radius(x, 0.3, "cosine")
  expect_radius(x, 0.3, "correlation")
})

test_that("the radius is inclusive, and ties are ordered by row", {
  withr::local_seed(1)
  x <- round(2 * gaussian_rows(300, 3))
  for (radius in c(0, 2, sqrt(5), 2 - 1e-15)) expect_radius(x, radius, slack = 0)
})

test_that("the inner product takes a radius of either sign, for rows of any length", {
  withr::local_seed(1)
  x <- round(gaussian_rows(200, 6) * 3 * exp(rnorm(200, sd = 0.7)))
  x[5, ] <- 0
  for (radius in c(-Inf, -60, 0, 25, Inf)) {
    expect_radius(x, radius, "inner_product", slack = 0, rows = 1:30)
  }
  expect_radius(x * 2^300, -60 * 2^600, "inner_product", slack = 0, rows = 1:30)
  expect_radius(0 * x[1:3, ], 0, "inner_product")
  expect_radius(round(4 * gaussian_rows(4200, 3)), -70, "inner_product", 0, seq(1, 4200, by = 99))

  index <- knn_remove(knn_index(x, metric = "inner_product"), 200)
  for_each_device(function(device) {
    plain <- knn_radius(x[-200, ], -60, queries = x, metric = "inner_product")
    expect_identical(neighbours_of(knn_radius(index, -60, queries = x)), neighbours_of(plain))
    expect_identical(knn_radius(index, -60)$idx[-200], Map(setdiff, plain$idx[-200], 1:199))
  })
})

test_that("copies are at distance 0 under cosine too", {
  withr::local_seed(1)
  x <- gaussian_rows(50, 37)
  for_each_backend(function(backend) {
    expect_identical(knn_radius(rbind(x, x), 0, metric = "cosine")$idx, as.list(c(51:100, 1:50)))
  })
})

test_that("pruning cells loses nothing", {
  withr::local_seed(1)
  for (d in c(1, 2, 20)) {
    x <- clustered_rows(6000, d, clusters = 12, spread = 10)
    expect_radius(x, c(0.01, 0.2, 4.5)[[min(d, 3)]], rows = seq(1, 6000, by = 61))
  }
})

test_that("offsets, scales, tight clusters and outliers blur nothing", {
  withr::local_seed(1)
  x <- gaussian_rows(150, 8)
  expect_radius(x + 1e9, 2.5)
  for (scale in c(1e-200, 1e200)) expect_radius(x * scale, 2.5 * scale)
  expect_radius(rbind(x, 1e12), 2.5)
  x <- clustered_rows(4200, 12, clusters = 30, spread = 100, radius = 1e-7)
  expect_radius(x, 4e-7, rows = seq(1, 4200, by = 61))
})

test_that("queries far outside the rows are decided in double", {
  withr::local_seed(1)
  x <- gaussian_rows(500, 4)
  for (far in c(1e3, 1e6, 1e9)) {
    distances <- sqrt(colSums((t(x) - far)^2))
    radius <- mean(sort(distances)[250:251])
    for_each_backend(function(backend) {
      near <- knn_radius(x, radius, queries = rep(far, 4))
      expect_no_faults(radius_faults(near, cbind(distances), 1, 0), backend)
    })
  }
})

test_that("any number of rows, queries and neighbours works", {
  withr::local_seed(1)
  for (n in c(1, 2, 129)) expect_radius(gaussian_rows(n, 70), Inf)
  x <- gaussian_rows(20, 3)
  for_each_device(function(device) {
    expect_identical(knn_radius(x, 0)$dist, rep(list(double()), 20))
    expect_identical(knn_radius(x, 1, queries = x[0, ])$idx, list())
  })
})

test_that("a result too large to keep while it is counted is filled by a second scan", {
  withr::local_seed(1)
  x <- gaussian_rows(3000, 2)
  rows <- c(1, 1500, 3000)
  others <- replace(oracle(x, rows = rows)$distances, cbind(rows, 1:3), NA)
  for_each_device(function(device) {
    near <- knn_radius(x, 4)
    expect_gt(sum(lengths(near$idx)), 2^23)
    expect_no_faults(radius_faults(near, others, rows, 1e-9), device)
  })
})

test_that("threads and layout change nothing", {
  skip_on_cran()
  withr::local_seed(1)
  x <- gaussian_rows(5000, 3)
  for_each_device(function(device) {
    near <- neighbours_of(knn_radius(x, 0.2, threads = 1))
    expect_identical(neighbours_of(knn_radius(t(x), 0.2, transposed = TRUE, threads = 3)), near)
  })
})

test_that("an index is searched as it stores its rows, without those that were removed", {
  withr::local_seed(1)
  x <- as_single(gaussian_rows(200, 5))
  whole <- knn_index(x, metric = "cosine")
  removed <- c(1, 50:90)
  index <- knn_remove(whole, removed)
  distances <- oracle(x, "cosine")$distances
  distances[removed, ] <- NA
  others <- replace(distances, row(distances) == col(distances) | col(distances) %in% removed, NA)
  for_each_device(function(device) {
    expect_no_faults(radius_faults(knn_radius(index, 0.2), others, 1:200, 1e-9), device)
    for (radius in c(0.2, Inf)) {
      near <- knn_radius(index, radius, queries = x)
      expect_no_faults(radius_faults(near, distances, 1:200, 1e-9), device)
    }
    expect_identical(knn_radius(whole, 0.2)$idx, knn_radius(x, 0.2, metric = "cosine")$idx)
  })
})

test_that("a result that does not fit is refused with its size", {
  withr::local_seed(1)
  x <- gaussian_rows(100000, 2)
  for_each_device(function(device) {
    local_host_memory(1e9)
    expect_error(knn_radius(x, 100), "about 10,000,000,000", class = "warpknn_error_memory")
    local_host_memory(128 * 100 + 12 * 9900)
    expect_identical(sum(lengths(knn_radius(x[1:100, ], 100)$idx)), 9900L)
    expect_error(knn_radius(x[1:100, ], 100, queries = x[1:100, ]), class = "warpknn_error_memory")
  })
  local_host_memory(1e5)
  expect_snapshot(knn_radius(x[1:100, ], 100), error = TRUE)
})

test_that("a result has names, prints and converts", {
  points <- c(a = 0, b = 1, c = 3, d = 7)
  near <- knn_radius(points, 2, device = "cpu")
  expect_identical(near$idx, list(a = 2L, b = c(1L, 3L), c = 2L, d = integer()))
  expect_identical(
    as.data.frame(near),
    data.frame(
      from = c(1L, 2L, 2L, 3L), to = c(2L, 1L, 3L, 2L), rank = c(1L, 1L, 2L, 1L),
      distance = c(1, 1, 2, 2)
    )
  )
  none <- knn_radius(points, 2, queries = matrix(0, 0, 1), device = "cpu")
  expect_identical(as.data.frame(none), as.data.frame(near)[0, ])
  expect_snapshot(transform = hide_seconds, {
    near
    none
  })
})

test_that("bad arguments are refused", {
  x <- cbind(a = 1:3, b = 4:6)
  expect_snapshot(error = TRUE, {
    knn_radius(x)
    knn_radius(x, -1)
    knn_radius(x, NA)
    knn_radius(x, 1, x)
    knn_radius(line_index(), 1, metric = "cosine")
    knn_radius(x, 1, queries = 1:3)
    knn_radius(x, 1, queries = c(a = 1, c = 2))
    knn_radius(x, 1, queries = c(1, NA))
    knn_radius(replace(x, 2, NA), 1)
  })
})

test_that("a cap on GPU memory splits the pairs or is a memory error, and leaks nothing", {
  skip_without_gpu()
  empty_cache()
  withr::local_seed(1)
  x <- round(100 * gaussian_rows(20000, 3))
  expected <- neighbours_of(knn_radius(x, 50, device = "cpu"))
  under <- function(cap, ...) {
    withr::local_options(warpknn.gpu_memory = cap)
    neighbours_of(knn_radius(x, 50, ..., device = "cuda"))
  }
  expect_error(under(1e6), "bytes", class = "warpknn_error_memory")
  expect_error(under(1e6, queries = x), "bytes", class = "warpknn_error_memory")
  for (cap in c(4e7, 1e9)) {
    expect_identical(under(cap), expected)
    expect_equal(bytes_in_use(), 0)
  }
  expect_survives_allocations(function() neighbours_of(knn_radius(x[1:300, ], 50, device = "cuda")))
})
