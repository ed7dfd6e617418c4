#' Hand neighbours to dbscan
#'
#' @description
#' `as_dbscan()` makes the objects that the dbscan package would get from its own searches:
#'
#' * A result of [knn_radius()] without `queries` becomes an `frNN`, for `dbscan::dbscan()` and
#'   `dbscan::comps()`. These need a distance, so the inner product is an error.
#' * A result of [knn_graph()] becomes a `kNN`, for `dbscan::sNNclust()`, `dbscan::jpclust()`,
#'   `dbscan::sNN()`, `dbscan::comps()` and `dbscan::kNNdist()`.
#' * A result of [knn_search()] becomes a `kNN` for `dbscan::kNNdist()` and `dbscan::kNN()`. It is
#'   an error to cluster it, because the queries are not the rows that they list.
#'
#' dbscan never counts a row as its own neighbour, so that column is dropped: its `k = 10` is a
#' graph with `k = 11`. So are the columns of `NA` that a filter can leave. `dbscan::lof()`,
#' `dbscan::optics()` and `dbscan::hdbscan()` take only data, and can't use these objects.
#'
#' dbscan's `predict()` runs its own Euclidean search. To assign new rows by another metric, find
#' their nearest clustered rows with [knn_search()].
#'
#' @param x A result of [knn_graph()], [knn_search()], or [knn_radius()] without `queries`.
#'
#' @return A list of class `kNN` or `frNN`.
#' @export
#' @examples
#' near <- as_dbscan(knn_radius(iris[1:4], radius = 0.45, threads = 2))
#' knn <- as_dbscan(knn_graph(iris[1:4], k = 21, threads = 2))
#'
#' if (requireNamespace("dbscan", quietly = TRUE)) {
#'   print(table(dbscan::dbscan(near, minPts = 5)$cluster, iris$Species))
#'   print(table(dbscan::jpclust(knn, k = 20, kt = 12)$cluster, iris$Species))
#' }
as_dbscan <- function(x) {
  check_neighbours(x, any_result)
  if (is_radius(x)) {
    if (is_search(x)) {
      stop_clustered_queries("knn_radius(data, radius)", environment())
    }
    check_distances(x)
    fields <- list(id = x$idx, dist = x$dist, eps = x$info$radius)
    class <- "frNN"
  } else {
    others <- real_others(x)
    k <- ncol(others$idx)
    dimnames(others$idx) <- dimnames(others$dist) <- list(row_names(x), seq_len(k))
    fields <- list(id = others$idx, dist = others$dist, k = k)
    class <- c(if (is_search(x)) "warpknn_query_knn", "kNN")
  }
  structure(c(fields, sort = TRUE, metric = x$info$metric), class = c(class, "NN"))
}

# dbscan has one class for the neighbours of rows and those of queries, and clusters either without
# a check. Its functions are not generic, so they can only be refused as they read `id`.
#' @export
`$.warpknn_query_knn` <- function(x, name) {
  if (name == "id" && is_running("dbscan", c("sNN", "jpclust", "comps.kNN"), sys.parent())) {
    stop_clustered_queries("knn_graph(data, k)", caller_env())
  }
  NextMethod()
}

stop_clustered_queries <- function(cure, call) {
  stop_input(
    c(
      "Can't cluster the neighbours of queries.",
      x = "dbscan would take each query for the row of the data that has the same number.",
      i = "Use the neighbours of the data's own rows, from {.code {cure}}."
    ),
    call
  )
}
