# The columns are itopk, width and max_iterations. Neighbouring rows need different amounts of
# shared memory, so a setting that outlives its launch would break a later one.
sweep_settings <- matrix(
  c(
    64, 2, 8, 64, 2, 8, 128, 1, 12, 128, 1, 16, 256, 1, 16, 512, 2, 10, 256, 2, 12, 32, 1, 32,
    32, 1, 64, 192, 4, 12, 256, 4, 12, 256, 16, 10, 512, 16, 32
  ),
  ncol = 3, byrow = TRUE
)

# Self-contained, so that a new process can run it.
run_sweep <- function(index, queries, settings, device, cap = NULL) {
  options(warpknn.test.shared_memory = cap)
  launched <- 0
  step <- function(i) {
    method <- cagra(settings[i, 1], settings[i, 2], settings[i, 3], blocks = "single")
    batch <- knn_search(index, queries, method = method, device = device)
    one <- knn_search(index, queries[1, ], method = method, device = device)
    if (!is.null(cap)) launched <<- max(launched, launch_records()$launched)
    list(batch = batch, one = one)
  }
  steps <- seq_len(nrow(settings))
  list(forwards = lapply(steps, step), backwards = rev(lapply(rev(steps), step)), most = launched)
}

expect_sound_sweep <- function(sweep, truth, exact) {
  for (i in seq_along(sweep$forwards)) {
    label <- toString(sweep_settings[i, ])
    nn <- sweep$forwards[[i]]$batch
    expect_no_faults(search_faults(nn, truth, k = 10), label)
    expect_equal(nn$info[c("method", "exact_rows")], list(method = "cagra", exact_rows = 0))
    expect_gt(search_recall(nn, exact), 0.9, label = label)
    expect_same_graph(sweep$backwards[[i]]$batch, nn, label)
    for (way in sweep[c("forwards", "backwards")]) expect_equal(way[[i]]$one$idx[1, ], nn$idx[1, ])
  }
}

test_that("a sweep of settings gives the same answers forwards and backwards", {
  withr::local_seed(1)
  data <- hold_out(as_single(flat_rows(2080, 768, rank = 12)), 80)
  truth <- search_oracle(data$x, data$queries)
  for_each_device(function(device) {
    index <- knn_index(data$x, degree = if (device == "cuda") 64 else 24)
    exact <- knn_search(index, data$queries, method = "exact")
    expect_no_faults(search_faults(exact, truth, k = 10), device)
    sweep <- run_sweep(index, data$queries, sweep_settings, getOption("warpknn.device"))
    expect_sound_sweep(sweep, truth, exact)

    if (device == "cuda" && has_hooks()) {
      capped <- in_new_process(run_sweep, index, data$queries, sweep_settings, "cuda", 101376)
      expect_sound_sweep(capped, truth, exact)
      expect_gt(capped$most, 0)
      expect_lte(capped$most, 101376)
      for (i in seq_along(sweep$forwards)) {
        expect_same_graph(capped$forwards[[i]]$batch, sweep$forwards[[i]]$batch)
      }
    }
  })
})
