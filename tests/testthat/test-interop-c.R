skip_if_not_installed("callr")
client <- load_client()

test_that("graphs that are built at once on several threads are those of knn_graph()", {
  withr::local_seed(1)
  x <- gaussian_rows(4500, 6)
  for_each_device(function(backend) {
    device <- getOption("warpknn.device")
    for (method in 1:2) {
      nn <- knn_graph(x, 10, method = c("exact", "nndescent")[method])
      found <- client$graphs_on_threads(x, 10, method, device, threads = 4)
      expect_identical(found$idx, rep(as.vector(nn$idx), 4))
      expect_identical(found$dist, rep(as.vector(nn$dist), 4))
    }
  })
})

test_that("queries from many threads, with mixed settings, get the answers of knn_search()", {
  withr::local_seed(1)
  methods <- list(
    "exact", cagra(itopk = 16, width = 1), cagra(itopk = 200, width = 8, max_iterations = 5),
    cagra(itopk = 48, width = 3, persistent = TRUE), cagra(itopk = 700, width = 4)
  )
  settings <- rbind(
    c(1, 0, 0, 0, 0),
    walk_settings(c(16, 200, 48, 700), c(1, 8, 3, 4), c(0, 5, 0, 0), c(FALSE, FALSE, TRUE, FALSE))
  )
  # A GPU gives each query one block for narrow rows, and several for wide ones.
  for (cols in c(12, 260)) {
    data <- hold_out(gaussian_rows(1700, cols), 200)
    for_each_device(function(backend) {
      index <- knn_remove(knn_index(data$x, degree = 16), 1:20)
      serial <- lapply(1:200, function(i) {
        knn_search(index, data$queries[i, ], 7, method = methods[[(i - 1) %% 5 + 1]])
      })
      for (threads in c(1, 32)) {
        found <- client$search_on_threads(
          index, t(data$queries), 7, settings, getOption("warpknn.device"), threads
        )
        expect_identical(found$message, "")
        expect_identical(found$idx, unlist(lapply(serial, `[[`, "idx")))
        expect_identical(found$dist, unlist(lapply(serial, `[[`, "dist")))
      }
    })
  }
})

test_that("many threads may be the first to need the parts of an index of close rows", {
  withr::local_seed(1)
  data <- hold_out(clustered_rows(1700, 20, clusters = 3, spread = 1e7), 200)
  exact <- rbind(c(1, 0, 0, 0, 0))
  for_each_device(function(backend) {
    index <- knn_remove(knn_index(data$x, degree = 4), 1:20)
    knn_release(index)
    device <- getOption("warpknn.device")
    found <- client$search_on_threads(index, t(data$queries), 7, exact, device, 32)
    expect_identical(found$message, "")
    nn <- knn_search(index, data$queries, 7, method = "exact")
    expect_identical(found$idx, as.vector(t(nn$idx)))
  })
})

test_that("a failure gives its status and its cause", {
  expect_failure_of <- function(found, status, cause) {
    expect_identical(found$status, status)
    expect_match(found$message, cause, fixed = TRUE)
  }
  x <- cbind(c(0, 1, 3, 7, 15))
  graph <- function(x, k, method = 0) client$graphs_on_threads(x, k, method, "cpu", 2)
  expect_failure_of(graph(x, 6), 1L, "from 1 to 5, not 6")
  expect_failure_of(graph(replace(x, 4, NA), 2), 1L, "Row 4, column 1")
  expect_failure_of(graph(x, 2, method = 3), 1L, "unknown value")

  search <- function(index, queries = cbind(2), settings = walk_settings(0)) {
    client$search_on_threads(index, queries, 3, settings, "cpu", 2)
  }
  index <- line_index()
  expect_failure_of(search(index, cbind(c(1, 2))), 1L, "as many columns")
  expect_failure_of(search(index, cbind(Inf)), 1L, "infinite")
  expect_failure_of(search(index, settings = walk_settings(2)), 1L, "`itopk`")
  expect_failure_of(search(index, settings = cbind(1, 16, 0, 0, 0)), 1L, "WARPKNN_APPROXIMATE")
  expect_failure_of(search(knn_remove(index, 1:3)), 1L, "from 1 to 2, not 3")
  expect_failure_of(search(knn_index(cbind(x, x), metric = "haversine")), 1L, "haversine")
  index$edges[1] <- 99L
  expect_failure_of(search(index), 4L, "edge")
  expect_identical(search(1:3)$status, 4L)
})
