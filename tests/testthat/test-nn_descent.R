test_that("NN-descent reaches the target by itself from either start", {
  withr::local_seed(1)
  x <- flat_rows(12000, 32, rank = 8)
  for (nn in expect_solved(x)) {
    if (nn$info$method == "nndescent") {
      expect_gte(nn$info$iterations, 1)
      expect_lt(nn$info$exact_rows, 120)
      expect_equal(nn$info$probes == 0, nn$info$start == "random")
    }
  }
})

test_that("each round improves a random start, and the recall is reported honestly", {
  withr::local_seed(1)
  x <- flat_rows(12000, 32, rank = 8)
  exact <- knn_graph(x, method = "exact", device = "cpu")
  for_each_backend(function(backend) {
    recalls <- vapply(c(1, 2, 3, 20), FUN.VALUE = numeric(1), function(rounds) {
      nn <- knn_graph(x, method = nn_descent(max_iterations = rounds, start = "random"))
      faults <- c(validity_faults(nn, 12000, 15, TRUE), recall_faults(nn, exact, target = 0))
      expect_no_faults(faults, paste(rounds, "rounds on", backend))
      expect_lte(nn$info$iterations, rounds)
      true_recall(nn, exact)
    })
    expect_false(is.unsorted(recalls))
    expect_lt(recalls[[1]], 0.8)
    expect_gt(recalls[[4]], 0.98)
  })
})

test_that("lower and higher targets are reached", {
  withr::local_seed(1)
  x <- gaussian_rows(6000, 24)
  exact <- knn_graph(x, method = "exact", device = "cpu")
  check <- function(method, route) {
    for (target in c(0.8, 0.999)) {
      nn <- knn_graph(x, method = method, recall = target)
      expect_no_faults(recall_faults(nn, exact, target), route)
    }
  }
  for_each_route(check, graph_methods()[-1])
})

test_that("the seed fixes a rough graph, and another seed changes it", {
  withr::local_seed(1)
  x <- gaussian_rows(5000, 30)
  rough <- nn_descent(max_iterations = 2, start = "random")
  for_each_backend(function(backend) {
    first <- knn_graph(x, method = rough, seed = 1, threads = 1)
    expect_same_graph(knn_graph(x, method = rough, seed = 1), first, backend)
    for (seed in c(2, -1, 1 + 2^32)) {
      expect_false(same_graph(knn_graph(x, method = rough, seed = seed), first))
    }
  })
})

test_that("fixed widths are used, and cut to the rows there are", {
  withr::local_seed(1)
  x <- gaussian_rows(1000, 10)
  truth <- oracle(x)
  for_each_backend(function(backend) {
    widths_used <- function(...) {
      nn <- knn_graph(x, 10, method = nn_descent(...))
      expect_no_faults(graph_faults(nn, truth, 10), backend)
      c(nn$info$degree, nn$info$intermediate_degree)
    }
    expect_equal(widths_used(9, 9, start = "random"), c(9, 9))
    expect_equal(widths_used(12, 41), c(12, 41))
    expect_equal(widths_used(5000, 6000, 1), c(999, 999))
    expect_gte(widths_used(degree = 100)[[2]], 100)
    expect_lte(widths_used(intermediate_degree = 11)[[1]], 11)
  })
})

test_that("fixed settings warn of a shortfall only if a target was given too", {
  withr::local_seed(1)
  x <- gaussian_rows(3000, 30)
  rough <- nn_descent(max_iterations = 1, start = "random")
  for_each_backend(function(backend) {
    nn <- expect_silent(knn_graph(x, method = rough))
    expect_lt(nn$info$recall, 0.9)
    expect_silent(knn_graph(x, method = rough, recall = 0.01))

    cnd <- expect_warning(
      knn_graph(x, method = rough, recall = 0.99),
      "below the target of 0.99",
      class = "warpknn_warning_recall"
    )
    expect_equal(c(cnd$recall, cnd$target), c(nn$info$recall, 0.99))
    expect_equal(cnd$call, quote(knn_graph(x, method = rough, recall = 0.99)))
  })
})

test_that("settings print", {
  expect_snapshot(nn_descent(degree = 20, start = "random"))
})

test_that("settings that can't work are refused", {
  edited <- nn_descent()
  edited$max_iterations <- -1
  expect_input_error(knn_graph(1:50, method = edited), "max_iterations")
  expect_input_error(knn_graph(1:50, 10, self = FALSE, method = nn_descent(9)), "at least 10")
  expect_snapshot(error = TRUE, {
    nn_descent(degree = 0)
    nn_descent(max_iterations = 1.5)
    nn_descent(degree = 20, intermediate_degree = 10)
    nn_descent(start = "trees")
    knn_graph(1:50, method = nn_descent(degree = 10))
    knn_graph(1:50, method = nn_descent(intermediate_degree = 10))
  })
})
