# The inverted indexes of both devices (src/cpu/exact_index/ and src/cuda/exact_index/).

is_indexed <- function(nn) {
  "searching" %in% names(nn$info$phases) && nn$info$method == "exact" && !nn$info$streamed
}

# The kinds of `term_rows()`, and whether their values are whole, so that ties are exact.
term_kinds <- c(signed = FALSE, binary = TRUE, rare = TRUE, scaled = FALSE, bunched = TRUE)

# A few terms in each row, and many in some. Some rows are copies, and unless `filled` some empty.
term_rows <- function(n, kind, filled, cols = 200) {
  counts <- sample(if (kind %in% c("rare", "bunched")) 2 else 6, n, TRUE)
  counts[sample(n, 5)] <- 150
  rows <- rep(seq_len(n), counts)
  size <- length(rows)
  columns <- switch(kind,
    # Half of the columns have only a few rows.
    rare = sample(cols, size, TRUE, rep(c(n / 300, 1), cols / 2)),
    bunched = (rows %/% 900 * 3 + sample(3, size, TRUE)) %% cols + 1,
    sample(cols, size, TRUE, 1 / (2 + seq_len(cols)))
  )
  x <- matrix(0, n, cols)
  x[cbind(rows, columns)] <- switch(kind,
    signed = stats::rnorm(size),
    binary = 1,
    scaled = stats::rnorm(size) * 10^stats::runif(n, -3, 3)[rows],
    sample(c(-1, 1, 2), size, TRUE)
  )
  x[sample(n, 60), ] <- x[sample(3, 60, TRUE), ]
  x[sample(n, if (filled) 0 else sample(c(3, 50), 1)), ] <- 0
  if (kind == "scaled") x * 10^sample(c(-30, 30), 1) else x
}

# Sparse rows with the columns of `x` evenly spaced among empty ones.
widened <- function(x, cols = 20000, class = "CsparseMatrix") {
  testthat::skip_if_not_installed("Matrix")
  stored <- which(x != 0, arr.ind = TRUE)
  places <- stored[, 2] * (cols %/% ncol(x))
  wide <- Matrix::sparseMatrix(stored[, 1], places, x = x[stored], dims = c(nrow(x), cols))
  methods::as(wide, class)
}

# A result for `widened()` rows, with the distances that the narrow ones have.
narrowed <- function(nn, x, cols = 20000) {
  if (nn$info$metric == "hamming") nn$dist <- nn$dist * cols / ncol(x)
  nn
}

test_that("very sparse rows meet the oracle through an inverted index", {
  metrics <- c("euclidean", "cosine", "manhattan", "hamming", "inner_product")
  for (seed in tested_seeds(seq_len(rows_needed(10, 25)))) {
    withr::local_seed(seed)
    metric <- metrics[[seed %% 5 + 1]]
    kind <- names(term_kinds)[[(seed + seed %/% 5) %% 5 + 1]]
    # A GPU takes a few thousand rows at a time, or more of them by hashing. The host settles the
    # ties of inner products, which is slow.
    many <- if (metric == "inner_product") 500 else rows_needed(600, 6000)
    n <- sample(c(300, many), 1, prob = c(1, 3)) + seed %% 7
    data <- hold_out(term_rows(n + 40, kind, filled = metric == "cosine"), 40)
    k <- sample(c(1, 7, 40, 290), 1)
    allowed <- seq_len(n) == 5 | stats::runif(n) < sample(c(1, 0.5, 0.02), 1)
    truth <- oracle(data$x, metric, c(1, sample(n, 10), n))
    searched <- search_oracle(data$x, data$queries, metric, allowed, c(1:5, 40))
    near_ties <- metric == "cosine" || !(term_kinds[[kind]] || metric == "hamming")
    x <- widened(data$x, class = sample(c("CsparseMatrix", "RsparseMatrix"), 1))
    queries <- sample(c(identity, as.matrix), 1)[[1]](widened(data$queries))

    for_each_device(function(device) {
      graph <- function(x, ...) {
        knn_graph(x, k, metric = metric, method = "exact", self = FALSE, ...)
      }
      nn <- narrowed(graph(x), data$x)
      found <- knn_search(x, queries, k, metric = metric, filter = allowed, method = "exact")
      faults <- c(
        graph_faults(nn, truth, k, FALSE, near_ties),
        search_faults(narrowed(found, data$x), searched, k, near_ties),
        lacking(
          "an inverted index" = is_indexed(nn) && is_indexed(found),
          "the same bits again" = same_graph(nn, narrowed(graph(x, threads = 1), data$x)),
          "the dense distances in every row" = metric == "inner_product" ||
            all_close(nn$dist, graph(data$x)$dist, 1e-12, 1e-14 * (metric == "cosine"))
        )
      )
      expect_no_faults(faults, paste("seed", seed, kind, metric, "k =", k, "on", device))
    })
  }
})

test_that("common columns are skipped only where they can't bring a row near", {
  metrics <- c("cosine", "euclidean", "inner_product")
  for (seed in tested_seeds(seq_len(rows_needed(3, 9)))) {
    withr::local_seed(seed)
    metric <- metrics[[seed %% 3 + 1]]
    n <- rows_needed(5000, 20000)
    # Every row has the first eight columns. Their values range from negligible to decisive.
    common <- gaussian_rows(n, 8) * 10^stats::runif(n, -2.5, 0)
    rare <- matrix(0, n, 192)
    rare[cbind(1:n, sample(192, 3 * n, TRUE))] <- stats::rnorm(3 * n)
    x <- cbind(common, rare)
    x <- x / sqrt(rowSums(x^2)) * stats::runif(n, 1, 1.1)
    allowed <- stats::runif(n) < 0.8
    k <- sample(c(2, 20), 1)
    truth <- search_oracle(x, x[1:300, ], metric, allowed, c(1:4, 300))
    search <- function(x) {
      knn_search(x, x[1:300, ], k, metric = metric, filter = allowed, method = "exact")
    }
    for_each_worker_device(function(device) {
      nn <- search(widened(x, 2e5))
      faults <- c(
        exact_agreement_faults(nn, search(x)), lacking("an inverted index" = is_indexed(nn)),
        search_faults(nn, truth, k, near_ties = TRUE)
      )
      expect_no_faults(faults, paste("seed", seed, metric, "on", device))
    })
  }
})

test_that("rows that share no column tie exactly, and copies differ by nothing", {
  withr::local_seed(1)
  x <- widened(kronecker(diag(100), t(stats::runif(3))) * stats::runif(30000))
  lowest <- function(allowed) t(vapply(1:100, function(row) setdiff(allowed, row)[1:3], 1:3))
  for_each_device(function(device) {
    nn <- knn_search(x, x, 4, metric = "cosine")
    expect_true(is_indexed(nn))
    expect_identical(nn$idx, cbind(1:100, lowest(1:100)))
    expect_identical(nn$dist, matrix(rep(c(0, 1, 1, 1), each = 100), 100))

    # A row that the filter hides does not count among the first of a tie.
    nn <- knn_search(x, x[1:40, ], 3, metric = "cosine", filter = 51:100)
    expect_identical(nn$idx, lowest(51:100)[1:40, ])
    nn <- knn_search(x, -x[1:40, ], 3, metric = "inner_product", filter = 2:100)
    expect_identical(nn$idx, lowest(2:100)[1:40, ])
    for (metric in c("euclidean", "inner_product", "manhattan", "hamming")) {
      nn <- knn_graph(x != 0, 3, metric = metric, self = FALSE)
      expect_true(is_indexed(nn))
      expect_identical(nn$idx, lowest(1:100))
    }
  })
})

test_that("a GPU searches rows whose dense form would not fit, without streaming them", {
  skip_without_gpu()
  withr::local_seed(1)
  withr::local_options(warpknn.device = "cuda:0")
  rows <- term_rows(3000, "signed", filled = TRUE)
  x <- widened(rows)
  empty_cache()
  calls <- list(
    graph = function() knn_graph(x, metric = "cosine"),
    search = function() knn_search(x, x, metric = "manhattan"),
    products = function() knn_graph(x, metric = "inner_product", self = FALSE),
    # These rows fit, but their queries do not.
    queries = function() knn_search(x[1:100, ], x)
  )
  for (name in names(calls)) {
    nn <- under_cap(if (name == "queries") 1e8 else 12e6, calls[[name]]())
    expect_true(is_indexed(nn), label = name)
    expect_same_graph(nn, calls[[name]](), name)
  }
})

test_that("an index of very sparse rows serves exact searches and walks, in any order", {
  withr::local_seed(1)
  data <- hold_out(term_rows(330, "signed", filled = TRUE), 30)
  truth <- search_oracle(data$x, data$queries, allowed = seq_len(300) > 10)
  queries <- widened(data$queries, 5000)
  for_each_device(function(device) {
    index <- knn_index(widened(data$x, 5000), degree = 16, precision = "double")
    index <- knn_remove(index, 1:10)
    for (method in c("exact", "cagra", "exact")) {
      nn <- knn_search(index, queries, 5, method = method)
      expect_no_faults(search_faults(nn, truth, 5, near_ties = TRUE), paste(method, device))
      expect_identical(is_indexed(nn), method == "exact")
    }
  })
})

test_that("the inverted index is taken only where it saves work, and names bad values", {
  withr::local_seed(1)
  rows <- term_rows(300, "signed", filled = TRUE)
  x <- widened(rows)
  for_each_device(function(device) {
    expect_true(is_indexed(knn_graph(x)))
    expect_false(is_indexed(knn_graph(as_compressed(count_rows(500, 100, 0.3)))))
    expect_false(is_indexed(knn_graph(widened(rows, 2000), metric = "correlation")))
    expect_false(is_indexed(knn_graph(widened(rows, 5000), method = "nndescent")))
    missing <- widened(replace(rows, 7, Inf))
    expect_input_error(knn_graph(missing), "Row 7, column 100 is infinite")
    expect_input_error(knn_search(x, missing), "Row 7, column 100 is infinite")
    empty <- widened(rows * (1:300 != 77))
    expect_input_error(knn_graph(empty, metric = "cosine"), "Row 77 is all zero")
    expect_input_error(knn_search(x, empty, metric = "cosine"), "Row 77 is all zero")
  })
})
