#' Hand a graph to Rtsne
#'
#' t-SNE needs `floor(3 * perplexity)` neighbours for each row, not counting the row itself: a graph
#' with `k = 91` for the default perplexity. `Rtsne::Rtsne_neighbors()` checks neither the number
#' nor that the row is left out, so `as_rtsne()` does both.
#'
#' `Rtsne::Rtsne()` rescales its input before it searches. For the same neighbours and distances as
#' it finds with `pca = FALSE`, build the graph of `Rtsne::normalize_input(x)`.
#'
#' @param nn A result of [knn_graph()], by any metric but the inner product.
#' @param perplexity The perplexity of t-SNE, at least 1.
#'
#' @return A list of `index`, `distance` and `perplexity`, which are arguments of
#'   `Rtsne::Rtsne_neighbors()`.
#' @export
#' @examples
#' nn <- knn_graph(iris[1:4], k = 31, threads = 2)
#' neighbours <- as_rtsne(nn, perplexity = 10)
#' str(neighbours)
#'
#' if (requireNamespace("Rtsne", quietly = TRUE)) {
#'   tsne <- do.call(Rtsne::Rtsne_neighbors, neighbours)
#'   plot(tsne$Y, col = iris$Species)
#' }
as_rtsne <- function(nn, perplexity = 30) {
  check_neighbours(nn, "graph")
  check_distances(nn)
  if (!is_number(perplexity) || !is.finite(perplexity) || perplexity < 1) {
    stop_must_be(perplexity, "a number of at least 1", "perplexity", environment())
  }
  n <- nrow(nn$idx)
  if (n < 4) {
    stop_input("{.arg nn} must have at least 4 rows for t-SNE, not {n}.")
  }
  if (3 * perplexity > n - 1) {
    stop_input(c(
      "{.arg perplexity} must be at most {floor((n - 1) / 3 * 100) / 100}, not {perplexity}.",
      i = "t-SNE needs three times as many other rows, and {.arg nn} has {format_count(n)} in all."
    ))
  }
  k <- floor(3 * perplexity)
  check_width(nn, k)
  others <- nearest_others(nn, k)
  list(index = others$idx, distance = others$dist, perplexity = perplexity)
}
