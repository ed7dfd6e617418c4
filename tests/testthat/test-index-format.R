test_that("an index is laid out as its help page says", {
  x <- cbind(a = c(1, 2, -0.5), b = c(0, 3, 4))
  index <- knn_remove(knn_index(x, degree = 2, seed = -3), 2)
  expect_identical(
    index[1:10],
    list(
      format = 2L, metric = "euclidean", dim = 3:2, variables = c("a", "b"), precision = "auto",
      degree = 2L, intermediate_degree = 4L, seed = -3, live_rows = 2L, unlinked_rows = 0L
    )
  )
  expect_identical(
    index[c("removed", "counts", "columns", "calibration")],
    list(removed = 1L, counts = list(), columns = list(), calibration = double())
  )
  floats <- writeBin(unlist(index$values), raw())
  expect_equal(readBin(floats, "double", 6, size = 4), c(1, 0, 0, 0, -0.5, 4))
  expect_identical(knn_index(x, precision = "double")$values, list(as.vector(t(x))))
  edges <- matrix(index$edges, 2)
  expect_identical(apply(edges, 2, sort), cbind(1:2, c(0L, 2L), 0:1))
})

test_that("rows in several blocks, dense or sparse, answer as their data does", {
  withr::local_seed(1)
  x <- as_single(gaussian_rows(40, 20000) * (runif(40 * 20000) < 0.3))
  # The last rows need double precision, which divides the blocks anew.
  x[37:40, ] <- x[37:40, ] / 3
  queries <- x[c(2, 16, 40), ] + 0.01
  gone <- c(1, 17:18, 36)
  for_each_device(function(device) {
    for (form in list(identity, as_compressed)) {
      index <- knn_remove(knn_index(form(x[1:36, ]), degree = 8), gone)
      expect_gt(length(index$values), 1)
      for (last in c(36, 40)) {
        plain <- knn_search(x, queries, 32, filter = setdiff(1:last, gone), method = "exact")
        expect_same_graph(knn_search(index, queries, 32, method = "exact"), plain)
        if (last == 36) index <- knn_add(index, x[37:40, ])
      }
    }
  })
})

test_that("an index keeps its checksum when another locale reads its column names", {
  skip_if_not(l10n_info()$`UTF-8`)
  name <- rawToChar(charToRaw("caf\u00e9"))
  index <- knn_index(matrix(1:5, dimnames = list(NULL, name)))
  expect_identical(Encoding(index$variables), "UTF-8")
  saved <- serialize(index, NULL)
  withr::local_locale(c(LC_CTYPE = "C"))
  expect_equal(knn_search(unserialize(saved), 2, k = 1)$idx[[1]], 2)
})

test_that("saving and loading twice changes neither an index nor its answers", {
  withr::local_seed(1)
  x <- gaussian_rows(1000, 3) + 5 * runif(1000)
  queries <- gaussian_rows(40, 3) + 2
  # The bits of this float are R's missing integer.
  x[1, 1] <- -0
  path <- withr::local_tempfile()
  for (metric in all_metrics) {
    for_each_device(function(device) {
      index <- knn_index(x, metric = metric, degree = 16, precision = "single")
      saveRDS(index, path)
      # As text with exact doubles too. R 4.5's saveRDS() fails on `ascii = NA`.
      writeBin(serialize(readRDS(path), NULL, ascii = NA), path)
      copy <- readRDS(path)
      expect_identical(copy, index)
      expect_length(loaded_on(copy), 0)
      results <- expect_searches(copy, queries, index_oracle(index, x, queries))
      for (method in names(results)) {
        nn <- knn_search(index, queries, 15, method = method)
        expect_same_graph(results[[method]], nn)
        kept <- setdiff(names(nn$info), c("seconds", "phases"))
        expect_identical(results[[method]]$info[kept], nn$info[kept])
      }
    })
  }
})

test_that("a saved index of each format still gives its answers", {
  saved <- do.call(c, lapply(test_path("fixtures", c("format-1.rds", "format-2.rds")), readRDS))
  for_each_backend(function(backend) {
    for (case in saved) {
      for (method in list("exact", cagra(itopk = 64))) {
        nn <- knn_search(case$index, case$queries, k = 5, method = method)
        expect_identical(nn$idx, case$idx)
        expect_equal(nn$dist, case$dist)
      }
      expect_reachable(knn_add(case$index, case$queries), backend)
    }
  })
})

test_that("format 1 works in every verb, loads once, and changes into format 2", {
  path <- withr::local_tempfile()
  for_each_device(function(device) {
    for (case in readRDS(test_path("fixtures", "format-1-verbs.rds"))) {
      old <- case$index
      upgraded <- knn_add(old, case$queries[0, ])
      expect_identical(upgraded, knn_remove(old, integer()))
      expect_identical(upgraded[c("format", "precision")], list(format = 2L, precision = "auto"))
      for (index in list(old, upgraded)) {
        loads <- loads_in(for (i in 1:2) nn <- knn_search(index, case$queries, k = 5))
        expect_equal(loads, 1)
        expect_equal(nn[c("idx", "dist")], case$nearest)
        expect_identical(knn_radius(index, case$radius, queries = case$queries)$idx, case$near)
        expect_identical(knn_radius(index, case$radius)$idx, case$near_each_other)
        expect_output(print(index), paste("Precision:", case$precision))
      }
      expect_identical(knn_add(old, case$queries), knn_add(upgraded, case$queries))

      write_hnsw(old, path)
      expect_true(holds_number(serialize(old, NULL), case$marker))
      is_kept <- length(old$live) == 0
      changed <- lapply(list(upgraded, knn_add(old, case$queries)), serialize, NULL)
      for (bytes in c(changed, list(readBin(path, "raw", 1e6)))) {
        expect_identical(holds_number(bytes, case$marker), is_kept)
      }
    }
  })
})

expect_refused_by_all <- function(index, label, regexp = NULL) {
  expect_format_error <- function(code) {
    expect_error(code, regexp, class = "warpknn_error_format", label = label)
  }
  expect_format_error(knn_search(index, 1:3, k = 1, method = "cagra"))
  expect_format_error(knn_add(index, 1:3))
  expect_format_error(knn_remove(index, 1))
  expect_format_error(knn_release(index))
  expect_output(print(index), "<warpknn_index>")
}

# Loaded, so that a damaged copy of it meets the cache too.
sound_index <- function(..., in_format = identity) {
  x <- matrix(sqrt(1:120), 40, dimnames = list(NULL, c("a", "b", "c")))
  index <- in_format(knn_remove(knn_index(x, degree = 4, ...), 7))
  knn_search(index, 1:3)
  index
}

test_that("a field that is missing, cut short or of another type is a format error", {
  index <- sound_index()
  for (name in names(index)) {
    expect_refused_by_all(with_field(index, name, NULL), paste("no", name), name)
  }
  for (name in c("format", "dim", "values", "edges", "removed", "checksum", "variables", "seed")) {
    short <- with_field(index, name, index[[name]][-1])
    expect_refused_by_all(short, paste("short", name))
  }
  for (shell in list(list(), 1:3, unname(unclass(index)), new.env())) {
    expect_refused_by_all(structure(shell, class = "warpknn_index"), typeof(shell))
  }
})

test_that("every field of either format is checked for its presence, type and length", {
  for (index in list(sound_index(), sound_index(in_format = as_format_1))) {
    for (name in names(index)) {
      field <- index[[name]]
      expect_match(format_fault(with_field(index, name, NULL)), name)
      retyped <- with_field(index, name, if (is.list(field)) 1 else list(field))
      expect_match(cpp_index_summary(retyped)$message, name)
      if (length(field) > 1 && name != "entries") {
        expect_false(is.na(format_fault(with_field(index, name, field[-1]))), label = name)
      }
    }
  }
})

test_that("a number out of range is a format error, even with no checksum to show it", {
  index <- sound_index(in_format = as_format_1)
  damage <- list(
    edges = 40L, edges = -1L, edges = NA, entries = 40L, entries = -1L, live = as.raw(2),
    live = as.raw(0), live_rows = 40L,
    degree = 0L, intermediate_degree = 3L, intermediate_degree = 1025L, dim = NA,
    dim = .Machine$integer.max, metric = "chebyshev", seed = NaN, format = 0L
  )
  for (i in seq_along(damage)) {
    name <- names(damage)[[i]]
    value <- replace(index[[name]], length(index[[name]]), damage[[i]])
    expect_refused_by_all(with_field(index, name, value), paste(name, damage[[i]]))
  }
  expect_refused_by_all(with_field(index, "entries", integer()), "no entries")
  expect_equal(knn_search(index, sqrt(c(1, 41, 81)), k = 1)$idx[[1]], 1)
})

test_that("a stored value that can't be searched is a format error on every device", {
  for_each_device(function(device) {
    index <- sound_index(precision = "double", in_format = as_format_1)
    expect_refused_by_all(with_field(index, "values", replace(index$values, 50, NaN)), device)
    index <- sound_index(precision = "single", metric = "inner_product", in_format = as_format_1)
    infinity <- 0x7F800000L
    expect_refused_by_all(with_field(index, "values", replace(index$values, 50, infinity)), device)
  })
})

test_that("a graph that is in range but useless still gives valid answers", {
  withr::local_seed(1)
  # Each graph is calibrated at every length of queue.
  n <- rows_needed(200, 1500)
  data <- hold_out(as_single(gaussian_rows(n + 40, 3)), 40)
  truth <- search_oracle(data$x, data$queries)
  for_each_device(function(device) {
    index <- as_format_1(knn_index(data$x, degree = 8))
    for (edges in list(0L, sample(0:9, 8 * n, TRUE), sample(0:(n - 1), 8 * n, TRUE))) {
      index$edges[] <- edges
      for (entries in list(0L, rep(5L, n), 0:(n - 1))) {
        index$entries <- entries
        nn <- knn_search(index, data$queries, method = cagra(itopk = 32))
        expect_no_faults(search_faults(nn, truth, k = 10), device)
      }
    }
  })
})

test_that("a newer format says to update, and damage names its field", {
  newer <- with_field(sound_index(), "format", 3L)
  expect_refused_by_all(newer, "format 3", "newer")
  expect_refused_by_all(with_field(sound_index(), "format", 1L), "downgraded", "format")
  cut <- with_field(sound_index(), "edges", 1:3)
  expect_snapshot(error = TRUE, {
    knn_search(newer, 1:3)
    knn_remove(cut, 1)
  })
  expect_snapshot(cut)
})
