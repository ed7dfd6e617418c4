test_that("every weight follows its definition, pruned or not", {
  withr::local_seed(1)
  nn <- knn_graph(gaussian_rows(250, 6), k = 10)
  prunes <- list(jaccard = c(0, 0.25, 1), rank = c(0, 3, 7.5, 100), number = c(0, 4, 11))
  for (weight in names(prunes)) {
    for (prune in prunes[[weight]]) expect_snn(nn, weight, prune)
    expect_snn(nn, weight, 0, loops = FALSE)
  }
})

test_that("the defaults prune Jaccard weights below 1/15, and no others", {
  withr::local_seed(1)
  nn <- knn_graph(gaussian_rows(200, 6), k = 16)
  graph <- snn_graph(nn)
  expect_s4_class(graph, "dgCMatrix")
  expect_identical(graph, expect_snn(nn, "jaccard", 1 / 15))
  expect_identical(min(graph@x), 1 / 15)
  expect_identical(snn_graph(nn, weight = "rank"), snn_graph(nn, weight = "rank", prune = 0))
  expect_identical(min(snn_graph(nn, weight = "rank")@x), 1e-6)
  expect_identical(min(snn_graph(nn, weight = "number")@x), 1)
})

test_that("a list holds its own row whether or not the result does, and names carry over", {
  nn <- line_graph()
  for_each_device(function(device) {
    graph <- snn_graph(nn, weight = "rank")
    expect_identical(snn_graph(knn_trim(nn, 2, self = FALSE), weight = "rank"), graph)
    expect_identical(dimnames(graph), list(letters[1:5], letters[1:5]))
    expect_identical(graph["e", ], c(a = 1e-6, b = 1e-6, c = 1, d = 1.5, e = 2))
  })
})

test_that("any k works, from 1 to all the rows", {
  withr::local_seed(1)
  for (size in list(c(1, 1), c(2, 2), c(33, 1), c(64, 64), c(300, 129), c(400, 257))) {
    nn <- knn_graph(gaussian_rows(size[[1]], 3), k = size[[2]])
    rows <- unique(round(seq(1, size[[1]], length.out = 8)))
    expect_snn(nn, "jaccard", 1 / 15, rows = rows)
    expect_snn(nn, "rank", 0, loops = FALSE, rows = rows)
  }
})

test_that("the graph of many rows is right, and the same at any number of threads", {
  skip_on_cran()
  withr::local_seed(1)
  nn <- knn_graph(gaussian_rows(20000, 4), k = 12)
  for (weight in c("number", "rank")) {
    graph <- expect_snn(nn, weight, 3, rows = c(1, 16384, 16385, 20000))
    for (threads in c(1, 3)) {
      expect_identical(snn_graph(nn, weight = weight, prune = 3, threads = threads), graph)
    }
  }
})

test_that("hubs that every row lists count towards the pairs that survive", {
  n <- 100000
  others <- ring_lists(n, 6)
  listers <- 20:(n - 20)
  others[listers, 5] <- 1
  others[listers[listers %% 3 > 0], 6] <- 2
  nn <- graph_of(others)
  rows <- c(1, 2, 19, 20, 21, 5000, n)
  expect_snn(nn, "number", 3, rows = rows)
  expect_snn(nn, "rank", 4, loops = FALSE, rows = rows)
})

test_that("hubs of any size and number give the right graph", {
  withr::local_seed(1)
  n <- 600
  for (power in c(1, 2, 4)) {
    pick <- function(row) setdiff(sample(n, 5, prob = seq_len(n)^-power), row)[1:4]
    nn <- graph_of(t(vapply(seq_len(n), pick, numeric(4))))
    for (prune in 1:4) expect_snn(nn, "number", prune, rows = seq(1, n, by = 15))
  }
})

test_that("a large group of copies is warned about, and all its pairs are joined", {
  withr::local_seed(1)
  x <- gaussian_rows(10000, 10)
  x[1:4000, ] <- 0
  nn <- knn_graph(x, k = 20, method = "exact")
  rows <- c(1, 20, 21, 4000, 4001, 10000)
  truth <- snn_oracle(nn, "jaccard", 1 / 15, rows = rows)
  expect_true(all(truth[1:4000, 1:4] > 0.9))
  for_each_device(function(device) {
    expect_warning(graph <- snn_graph(nn), "4,000 rows", class = "warpknn_warning_copies")
    expect_identical(as.matrix(graph[, rows]), truth)

    local_host_memory(5e7)
    cnd <- expect_error(suppressWarnings(snn_graph(nn)), "prune", class = "warpknn_error_memory")
    expect_equal(numbers_in(cnd)[[1]], length(graph@x), tolerance = 0.15)
  })
  expect_no_warning(snn_graph(knn_graph(x[3002:5000, ], k = 5)))
})

test_that("a graph is refused if it is one entry too large, and at once if it is far too large", {
  nn <- graph_of(ring_lists(100, 3))
  everyone <- graph_of(rbind(2:4, c(1, 3, 4), c(1, 2, 4), matrix(1:3, 199997, 3, byrow = TRUE)))
  for_each_device(function(device) {
    local({
      local_host_memory(1600 + 12 * 700)
      expect_length(snn_graph(nn)@x, 700)
    })
    local({
      local_host_memory(1600 + 12 * 700 - 1)
      expect_error(snn_graph(nn), "have 700 entries", class = "warpknn_error_memory")
    })
    expect_error(snn_graph(everyone), "about 40,000,000,000", class = "warpknn_error_input")
  })
  expect_snapshot(snn_graph(everyone), error = TRUE)
})

test_that("bad arguments and altered results are refused", {
  nn <- line_graph()
  for (value in list(NA, 0L, 6L, -1L, 4L, nn$idx[4, 2])) {
    altered <- nn
    altered$idx[4, 3] <- value
    for_each_device(function(device) expect_input_error(snn_graph(altered), "Row 4 of `idx`"))
  }
  reversed <- nn
  reversed$idx <- nn$idx[5:1, ]
  expect_snapshot(error = TRUE, {
    snn_graph(nn$idx)
    snn_graph(line_search())
    snn_graph(reversed)
    snn_graph(altered)
    snn_graph(nn, weight = "cosine")
    snn_graph(nn, prune = 15)
    snn_graph(nn, weight = "number", prune = -1)
    snn_graph(nn, loops = NA)
    snn_graph(nn, "rank")
  })
})

test_that("a cap on GPU memory splits the pairs or is a memory error, and leaks nothing", {
  skip_without_gpu()
  empty_cache()
  withr::local_seed(1)
  nn <- knn_graph(gaussian_rows(20000, 8), k = 20, device = "cpu")
  expected <- snn_graph(nn, device = "cpu")
  under <- function(cap) {
    withr::local_options(warpknn.gpu_memory = cap)
    snn_graph(nn, device = "cuda")
  }
  expect_error(under(1e6), "bytes", class = "warpknn_error_memory")
  for (cap in c(3e7, 1e8, 1e9)) {
    expect_identical(under(cap), expected)
    expect_equal(bytes_in_use(), 0)
  }
  few <- knn_graph(gaussian_rows(300, 4), k = 5, device = "cpu")
  expect_survives_allocations(function() snn_graph(few, device = "cuda"))
})
