sparse_forms <- list(by_column = as_compressed)
both_forms <- c(sparse_forms, by_row = function(x) as_compressed(x, "RsparseMatrix"))

# Sparse rows with few degrees of freedom, as approximate routes need.
thresholded_rows <- function(rows, cols) {
  x <- flat_rows(rows, cols, rank = 4)
  x * (x > apply(x, 1, stats::quantile, 0.85))
}

test_that("sparse rows give the results of the plain matrix, for every metric and precision", {
  withr::local_seed(1)
  # More columns than are multiplied at once.
  counts <- count_rows(330, 229)
  expect_read_alike(hold_out(counts, 30), both_forms)
  # Too dense for the CPU to keep them sparse.
  expect_read_alike(hold_out(count_rows(100, 9, 0.7), 10), sparse_forms)
  for (metric in all_metrics) expect_read_alike(hold_out(log1p(counts), 30), sparse_forms, metric)
})

test_that("sparse rows meet the oracle by every route", {
  withr::local_seed(1)
  x <- thresholded_rows(1300, 40)
  x[2:300, ] <- x[rep(1, 299), ]
  expect_solved(as_compressed(x), truth = oracle(x))
  expect_solved(as_compressed(x), metric = "correlation", truth = oracle(x, "correlation"))
  data <- hold_out(thresholded_rows(2500, 40), 1000)
  for (metric in c("euclidean", "correlation")) expect_approximated(data, as_compressed, metric)
})

test_that("sparse queries are sorted into cells, and may lie far from the data", {
  withr::local_seed(1)
  data <- hold_out(thresholded_rows(9000, 20), 4200)
  far <- data$queries[1:5, ] * 1e20
  for_each_device(function(device) {
    for (queries in list(data$queries, far)) {
      exact <- knn_search(data$x, queries, method = "exact")
      expect_same_graph(knn_search(data$x, as_compressed(queries), method = "exact"), exact)
      nn <- knn_search(data$x, as_compressed(queries))
      expect_no_faults(search_recall_faults(nn, exact), device)
    }
  })
})

test_that("a walk tells apart sparse rows that are nearly the same", {
  withr::local_seed(1)
  x <- cbind(1e9 + gaussian_rows(2200, 3), matrix(0, 2200, 20))
  expect_approximated(hold_out(x, 1000), as_compressed)
})

test_that("lines with more values than travel to a GPU at once are read whole", {
  withr::local_seed(1)
  x <- count_rows(6, 150000, 0.95)
  for_each_device(function(device) {
    expect_same_graph(knn_graph(both_forms$by_row(x), 3), knn_graph(x, 3))
  })
})

test_that("an index keeps sparse rows sparse, through saving and adding", {
  withr::local_seed(1)
  x <- cbind(c(0, 2, 0), 0, c(1, 3, 0))
  index <- knn_index(as_compressed(x), precision = "double")
  expect_identical(
    lapply(index[c("values", "counts", "columns")], unlist),
    list(values = c(1, 2, 3), counts = c(1L, 2L, 0L), columns = c(2L, 0L, 2L))
  )
  expect_output(print(index), "Sparse: 3 stored values")

  x <- count_rows(300, 50)
  # These rows need double precision.
  twins <- x[rep(1, 20), ] * (1 + 1e-9 * runif(1000))
  for_each_device(function(device) {
    index <- knn_add(reloaded(knn_index(as_compressed(x[1:200, ]))), x[201:300, ])
    expect_true(is_single(index))
    index <- reloaded(knn_add(index, as_compressed(twins)))
    expect_identical(unlist(index$values), as_compressed(t(rbind(x, twins)))@x)
    expect_searches(index, twins, search_oracle(rbind(x, twins), twins))
    expect_length(unlist(knn_add(knn_index(x), as_compressed(x))$counts), 0)
    empty <- reloaded(knn_index(as_compressed(0 * x)))
    expect_equal(knn_search(empty, x[1, ], k = 1)$dist[[1]], sqrt(sum(x[1, ]^2)))
  })
})

test_that("the columns of sparse queries are matched by name", {
  withr::local_seed(1)
  x <- count_rows(200, 30)
  colnames(x) <- paste0("gene", 1:30)
  index <- knn_index(as_compressed(x))
  for (form in both_forms) {
    shuffled <- form(x[1:20, sample(30)])
    expect_same_graph(knn_search(index, shuffled), knn_search(index, x[1:20, ]))
    expect_identical(knn_add(index, shuffled), knn_add(index, x[1:20, ]))
  }
})

test_that("bad values in sparse rows are named", {
  withr::local_seed(1)
  x <- count_rows(600, 30)
  for_each_device(function(device) {
    for (form in both_forms) {
      expect_input_error(knn_graph(form(replace(x, 1190, NA))), "Row 590, column 2 is NA")
      expect_input_error(knn_graph(form(replace(x > 0, 1190, NA))), "Row 590, column 2 is NA")
      expect_input_error(knn_search(x, form(replace(x, 5, Inf))), "Row 5, column 1 is infinite")
      zeroed <- form(x * (1:600 != 77))
      expect_input_error(knn_index(zeroed, metric = "cosine"), "Row 77 is all zero")
      huge <- form(replace(x, 9, 1e40))
      expect_input_error(knn_index(huge, precision = "single"), "Row 9 is too large")
    }
  })
})

test_that("damaged slots and damaged sparse indexes are refused", {
  x <- as_compressed(cbind(1:20, 0, 20:1))
  damage <- list(i = rev(x@i), i = x@i + 1L, i = x@i - 1L, p = rev(x@p), p = x@p[-1], x = 1)
  for (i in seq_along(damage)) {
    expect_input_error(knn_graph(`attr<-`(x, names(damage)[[i]], damage[[i]])), "slots")
  }
  current <- knn_index(x)
  index <- as_format_1(current)
  damage <- list(
    counts = index$counts + 1L, counts = c(-1L, 5L, index$counts[-(1:2)]), counts = integer(),
    columns = rev(index$columns), columns = index$columns + 1L, columns = index$columns[-1],
    values = index$values[-1]
  )
  for (i in seq_along(damage)) {
    damaged <- replace(index, names(damage)[[i]], damage[i])
    expect_error(knn_search(damaged, 1:3), class = "warpknn_error_format")
    damaged <- with_field(current, names(damage)[[i]], unname(damage[i]))
    expect_error(knn_search(damaged, 1:3), class = "warpknn_error_format")
  }
})
