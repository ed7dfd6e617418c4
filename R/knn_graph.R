#' Find the nearest neighbours of every row
#'
#' `knn_graph()` builds the k-nearest-neighbour graph of a data set, on a GPU if there is one. By
#' default it takes the cheapest route to a recall of 0.99, which is to say that it finds 99% of the
#' true neighbours, and reports the recall that it measured. One graph can then serve
#' [knn_cluster()], [knn_umap()] and [knn_tsne()].
#'
#' @section Guarantees:
#' * Every index is in range and appears once in its row. Distances are finite and ascending.
#' * Equal distances are ordered by row number, and where a tie crosses the last column the lowest
#'   rows are the exact answer. With `self = TRUE` a row comes first in its own list, even among
#'   copies of it.
#' * Distances are computed in double precision from your values, by every method. Each is within a
#'   relative 1e-6 of the direct calculation (for cosine and correlation, that or an absolute
#'   1e-12).
#' * Exact search returns the neighbours that a double-precision brute force would, whatever the
#'   offset and scale of the data. Exact results therefore agree between devices; only pairs that
#'   tie within double rounding may swap.
#' * One `seed` gives identical results at any number of threads, for one version of the package
#'   and one model of GPU or set of CPU vector instructions. Approximate results need not agree
#'   between devices.
#' * Recall is measured on a sample of rows that is solved exactly and does not steer the work. It
#'   is within 0.005 of the truth at 0.99 and above, and within 0.02 below. A sample never gives
#'   more than 0.9999.
#' * Outliers reach the target too. The recall of the 0.5% of rows that are farthest from their
#'   neighbours is measured apart, and they are searched further if it is over 0.02 short.
#'
#' @section Groups:
#' With `group`, each row's neighbours come only from its own group, such as its sample, image or
#' stratum. The result is that of a graph for each group, with the row numbers of the whole data.
#' If a group has too few rows, its rows of `idx` and `dist` end in `NA`. [knn_predict()] and
#' [knn_lof()] pass over those. Layouts and clusters refuse them, and say what `k` every group can
#' fill. For queries, see `group` and `query_group` in [knn_search()].
#'
#' Small groups are searched together and exactly, whatever the `method`. A large one is searched
#' as if it were alone, and `info$recall` is the mean over all neighbours. Under the inner product
#' every group is searched alone, which is slow for thousands of them. Shards can't have groups.
#'
#' @section Places:
#' For `metric = "haversine"`, `data` has two columns of degrees. The longitude comes first, unless
#' their names say otherwise. A name that contains `lat` is the latitude, and one that contains
#' `lon` or `lng` the longitude, in any letter case. Failing those, `y` and `x` say the same, alone
#' or as in `POINT_Y`. Queries follow their own names, and must have some if the data has its
#' latitude first.
#'
#' Latitudes are from -90 to 90, and longitudes from -360 to 360. Distances are metres on a sphere
#' of radius 6,371,008.8, which can differ from those on the Earth's ellipsoid by 0.6%. Each is
#' within a relative 1e-6 of the formula, or else 1e-8 metres, and places that tie to within that
#' may swap. An index stores each place as a unit vector, which `precision = "single"` moves by up
#' to 0.4 metres.
#'
#' @section Limits:
#' * There may be up to 1,073,741,823 (`2^30 - 1`) observations and `2^30` variables.
#' * Values must be finite, not missing, and at most 1e290 in magnitude. For Euclidean and Manhattan
#'   distance, a value above 1e150 is refused if it is also over 1e250 times the smallest rows.
#' * Cosine distance is undefined for a row of zeros, and correlation for a constant row.
#' * For the inner product, no row may be over 1e8 times as long as the median row, and there is no
#'   NN-descent.
#' * The result must fit the host's available memory, at 12 bytes a neighbour. The data need not:
#'   see [warpknn-package].
#'
#' Past a limit there is an error that names the cause; see [warpknn-conditions].
#'
#' Manhattan and Hamming distance can't use a GPU's tensor cores, so they are slower than the
#' others. An exact Hamming search compares every pair, and again where many tie for the last place.
#' The exception is data with at most two values in each column, such as a logical matrix. Its
#' Hamming graph is about as fast as a Euclidean one.
#'
#' @param data One observation a row: a double, integer or logical matrix, a data frame of such
#'   columns, a sparse matrix, a [warpknn_index], [knn_shards()], or another container in
#'   [warpknn_data]. A plain vector is one column.
#' @param k The number of columns to return, counting the row itself if `self = TRUE`. It can be
#'   anything up to the number of observations (one fewer if `self = FALSE`).
#' @param ... Must be empty. The arguments that follow must be named in full.
#' @param metric The distance, in any letter case. If `data` is an index, the default is its own.
#'   * `"euclidean"`, not squared.
#'   * `"cosine"`, one minus the cosine of the angle between two rows.
#'   * `"correlation"`, one minus Pearson's correlation of two rows.
#'   * `"manhattan"`, the sum of absolute differences.
#'   * `"hamming"`, the share of columns that differ, however slightly. `-0` equals `0`. It takes
#'     text and factors too: see [warpknn_data].
#'   * `"haversine"`, metres along the Earth between places given in degrees. See "Places" in
#'     [knn_graph()].
#'   * `"inner_product"`, minus the product of two rows. A graph of these needs `self = FALSE`.
#' @param self If `TRUE`, column 1 is the row itself at distance 0. If `FALSE`, the row is left out
#'   by number, so its copies are still found.
#' @param group `NULL`, or a vector or factor that gives each observation's group, without `NA`.
#'   See "Groups".
#' @param method `"auto"`, `"exact"`, `"nndescent"`, or settings from [nn_descent()]. `"auto"` is
#'   exact for up to 8 columns (except under Hamming distance), for a `recall` above 0.9999, and
#'   wherever it expects that to cost under 1.5 times as much. It judges from the data and the kind
#'   of device, never from timings or the number of threads.
#' @param recall The target share of true neighbours, above 0 and at most 1. `1` means exact search,
#'   and is an error with NN-descent. Falling short of the target is a warning. Numbers fixed in
#'   [nn_descent()] win over the target, and then only a `recall` that you gave can cause a warning.
#' @param seed A whole number that fixes approximate results. R's random number stream is neither
#'   read nor moved.
#' @param transposed If `TRUE`, `data` has one observation a column.
#' @param device `"auto"`, `"cpu"`, `"cuda"`, or a GPU from [knn_devices()] such as `"cuda:1"`.
#'   `"auto"` uses the first usable GPU, if any, but leaves small jobs on the CPU. A request for a
#'   GPU never runs on the CPU. `NULL` is the option `warpknn.device`, or else `"auto"`.
#' @param threads The number of CPU threads, at most 1,024. `NULL` is the option `warpknn.threads`,
#'   or else the number of cores that this process may use.
#' @param progress Whether to show a progress bar. `NULL` shows one in an interactive session once
#'   the work has taken two seconds. The work can be interrupted either way.
#'
#' @return A [warpknn_result]: a list of the matrices `idx` and `dist`, with a row per observation
#'   and `k` columns, and `info`, which says what ran.
#' @seealso [knn_search()] for the neighbours of new rows, [knn_predict()] and [knn_lof()] for
#'   labels and outliers, [warpknn_uwot] to hand the graph to uwot, and [warpknn-package] for the
#'   options.
#' @export
#' @examples
#' nn <- knn_graph(iris[1:4], k = 5, threads = 2)
#' nn
#' head(nn$idx)
#' head(nn$dist)
#'
#' # One search, for clusters and a picture
#' nn <- knn_graph(iris[1:4], k = 20, threads = 2)
#' plot(knn_umap(nn, threads = 2), colour = knn_cluster(nn, threads = 2)$cluster)
#'
#' # Observations in columns, and only other observations as neighbours
#' knn_graph(t(mtcars), k = 3, metric = "correlation", self = FALSE, transposed = TRUE, threads = 2)
#'
#' # Within each species
#' head(knn_graph(iris[1:4], k = 3, group = iris$Species, threads = 2)$idx)
#'
#' # Metres between earthquakes, whose columns are named `lat` and `long`
#' head(knn_graph(quakes[c("lat", "long")], k = 3, metric = "haversine", threads = 2)$dist)
knn_graph <- function(data,
                      k = 15,
                      ...,
                      metric = "euclidean",
                      self = TRUE,
                      group = NULL,
                      method = "auto",
                      recall = 0.99,
                      seed = 0,
                      transposed = FALSE,
                      device = NULL,
                      threads = NULL,
                      progress = NULL) {
  check_no_dots()
  check_supplied(data)
  transposed <- check_flag(transposed)
  source <- as_live_table(data, transposed, if (!missing(metric)) metric, "data")
  if (missing(metric)) metric <- source$metric %||% metric
  self <- check_flag(self)
  k <- check_k(k, source$rows - !self, c(
    paste0("{.arg data} has ", format_counted(source$rows, "observation"), "."),
    if (!self) "With {.code self = FALSE}, an observation is not its own neighbour."
  ))
  job <- list(
    k = k,
    self = self,
    metric = check_metric(metric, metric_names),
    recall = check_recall(recall),
    seed = check_seed(seed)
  )
  check_metric_self(job$metric, self)
  job <- c(job, graph_method(method, job))
  runtime <- runtime_settings(device, threads, progress)
  job$groups <- if (!is.null(group)) graph_groups(group, source, runtime)
  graph <- run_graph(source, job, runtime, environment(), asked = !missing(recall))
  restore_graph(graph, source$whole)
}

# The graph of a checked `table`. `asked` says whether the user named the recall.
run_graph <- function(table, job, runtime, call, asked = FALSE) {
  started <- now()
  table <- for_metric(table, job$metric, call)
  check_result_room(table$rows, job$k, call)
  graph <- if (table$sharded) {
    graph_of_shards(table, job, runtime, call)
  } else {
    run_core(function() cpp_knn_graph(table, job, runtime), table, call = call)
  }

  fixed <- fixes_numbers(job$descent)
  if (graph$recall < job$recall && (!fixed || asked)) {
    cure <- if (fixed) "Raise or drop the numbers in {.fn nn_descent}, or use" else "Use"
    warn_recall(graph$recall, job$recall, paste(cure, '{.code method = "exact"}.'), call = call)
  }
  new_result(graph$idx, graph$dist, graph_info(graph, job, runtime, now() - started))
}

check_metric_self <- function(metric, self, call = caller_env()) {
  if (self && metric == "inner_product") {
    stop_input(
      c(
        "{.arg self} can't be {.code TRUE} for the inner product: a row need not be its own
         nearest.",
        i = "Use {.code self = FALSE}."
      ),
      call
    )
  }
}

# The fields `method` and `descent` of a job.
graph_method <- function(method, job, call = caller_env()) {
  if (is_string(method, c("auto", "exact"))) {
    return(list(method = if (job$recall == 1) "exact" else method, descent = NULL))
  }
  if (is_string(method, "nndescent")) {
    method <- nn_descent()
  }
  if (!inherits(method, "warpknn_nn_descent")) {
    stop_must_be(method, '"auto", "exact", "nndescent" or a call to `nn_descent()`', "method", call)
  }
  check_approximate(job$recall, call)
  if (job$metric == "inner_product") {
    stop_input(
      c(
        "{.arg method} can't be NN-descent for the inner product, which is not a distance.",
        i = 'Use {.code method = "auto"}, which scans the most promising cells, or {.val exact}.'
      ),
      call
    )
  }
  list(method = "nndescent", descent = check_descent(method, job$k - job$self, call))
}

graph_info <- function(graph, job, runtime, seconds) {
  c(
    list(
      kind = "graph",
      n_reference = nrow(graph$idx),
      method = graph$method,
      device = graph$device,
      metric = job$metric,
      self = job$self,
      recall = graph$recall,
      seconds = seconds,
      searched_k = job$k,
      target = job$recall,
      seed = job$seed,
      threads = graph$threads %||% runtime$threads,
      start = if (graph$method == "exact") NA_character_ else job$descent$start %||% "cells"
    ),
    graph$settings,
    if (!is.null(job$groups)) list(groups = graph$groups),
    list(phases = graph$phases)
  )
}
