#' Lay out the rows with t-SNE
#'
#' @description
#' `knn_tsne()` places each row in a plane, on a line or in space, so that neighbours stay near each
#' other. It keeps more of them than [knn_umap()] does, and takes longer. It takes data, or a graph
#' from [knn_graph()] with `k` of at least `3 * perplexity + 1`.
#'
#' * One `seed` gives identical coordinates for one graph: in every run, on the CPU and on a GPU, at
#'   any number of threads, and with any of a processor's instruction sets. Another compiler or
#'   system may give another picture. So may another device if `x` is data, since an approximate
#'   graph depends on the device. It does not use R's random numbers.
#' * The layout reports how many neighbours it kept, and its Kullback-Leibler divergence: see
#'   [warpknn_layout].
#' * Duplicated rows are ordinary input. The data is used as it is, with no scaling and no principal
#'   components taken first.
#' * Both the search for neighbours and the layout run on `device`. If a GPU has no room, `"auto"`
#'   lays the graph out on the CPU, with a message of class `warpknn_message_device`, and `"cuda"`
#'   gives an error.
#'
#' @section The descent:
#' The schedule is that of 'openTSNE'. The first 250 iterations have an exaggeration of 12. The
#' learning rate is the number of rows divided by the exaggeration, and the momentum is 0.8.
#'
#' Every row repels every other. That sum is exact for up to 5,000 rows, in three dimensions, and
#' whenever that is the cheaper way. Otherwise it is interpolated on a grid, in a time that is
#' linear in the rows. As the layout settles, exact sums turn to double precision and the grid gets
#' finer, so that the gradient stays within 0.01% or 2%. A layout that comes to rest, with forces
#' that cancel to one part in 10,000, skips the remaining steps at its exaggeration.
#'
#' A grid takes up to 190 MB in a default fit. After thousands of iterations it can reach its limit
#' of 755 MB, at a width of about 700. A wider layout then gets a coarser grid.
#'
#' The starts are those of [knn_umap()], scaled to a standard deviation of 0.0001.
#'
#' @param perplexity The effective number of neighbours of each row, from 1 to a third of the other
#'   rows. Three times as many get a weight.
#' @param dims The number of dimensions: 1 or 2, or 3 for up to 20,000 rows.
#' @param iterations The number of steps, counting the first 250. 0 gives the start.
#' @param exaggeration The factor on the attraction after the first 250 steps, from 1 to 100.
#'   Above 1, clusters are tighter and farther apart, and fewer neighbours are kept.
#' @inheritParams knn_umap
#'
#' @return A [warpknn_layout].
#' @seealso [predict.warpknn_layout()] to place new rows on it.
#' @references van der Maaten and Hinton (2008), Visualizing Data using t-SNE. *Journal of Machine
#'   Learning Research* 9, 2579-2605.
#'
#'   Linderman, Rachh, Hoskins, Steinerberger and Kluger (2017), Efficient Algorithms for
#'   t-distributed Stochastic Neighborhood Embedding. \doi{10.48550/arXiv.1712.09005}
#' @export
#' @examples
#' layout <- knn_tsne(iris[1:4], threads = 2)
#' layout
#' plot(layout, colour = iris$Species)
#'
#' nn <- knn_graph(iris[1:4], k = 31, threads = 2)
#' head(as.matrix(knn_tsne(nn, perplexity = 10, dims = 1, threads = 2)))
knn_tsne <- function(x,
                     ...,
                     perplexity = 30,
                     dims = 2,
                     metric = NULL,
                     iterations = 750,
                     exaggeration = 1,
                     init = "spectral",
                     seed = 0,
                     transposed = FALSE,
                     device = NULL,
                     threads = NULL,
                     progress = NULL) {
  check_no_dots()
  check_supplied(x)
  started <- now()
  runtime <- runtime_settings(device, threads, progress, title = "t-SNE")
  input <- layout_input(x, NULL, metric, check_flag(transposed), default_k = 2, runtime)
  input$k <- check_perplexity(perplexity, input$rows, "x") + 1L
  if (!is.null(input$graph)) {
    check_width(x, input$k - 1)
  }
  settings <- list(
    k = input$k,
    dims = check_tsne_dims(dims, input$rows),
    metric = input$metric,
    perplexity = as.double(perplexity),
    iterations = check_in_range(iterations, tsne_ranges, whole = TRUE),
    exaggeration = check_in_range(exaggeration, tsne_ranges),
    seed = check_seed(seed)
  )
  start <- check_start(init, input, settings$dims)
  settings$init <- start$init
  check_layout_room(input$rows, settings, "perplexity")

  nn <- input$graph %||% layout_graph(input, settings$seed, runtime)
  settings$scored <- min(n_others(nn), scored_neighbours)
  job <- c(settings, list(self = nn$info$self, data = input$source, start = start$matrix))
  attempt <- function(on) cpp_fit_tsne(unclass(nn), job, on)
  fit <- run_unbatched(attempt, runtime, "layout", list(arg = "init"))
  restore_field(new_layout(fit, "tsne", nn, settings, now() - started), "coords", input$whole)
}

max_tsne_dims <- 3

# Three dimensions have no grid, so their time is quadratic in the rows.
max_exact_tsne_rows <- 20000

check_tsne_dims <- function(dims, rows, call = caller_env()) {
  dims <- check_count(dims, max_tsne_dims, call = call)
  if (dims == 3 && rows > max_exact_tsne_rows) {
    stop_input(
      c(
        "{.code dims = 3} takes at most {format_count(max_exact_tsne_rows)} rows, not
         {format_count(rows)}.",
        i = "Use one or two dimensions, or {.fn knn_umap}."
      ),
      call
    )
  }
  dims
}

# Returns the number of neighbours that the perplexity needs besides self. `arg` has the `rows`.
check_perplexity <- function(perplexity, rows, arg, call = caller_env()) {
  if (!is_number(perplexity) || !is.finite(perplexity) || perplexity < 1) {
    stop_must_be(perplexity, "a number of at least 1", "perplexity", call)
  }
  if (rows < 4) {
    stop_input("{.arg {arg}} must have at least 4 rows for t-SNE, not {rows}.", call)
  }
  if (3 * perplexity > rows - 1) {
    stop_input(
      c(
        "{.arg perplexity} must be at most {floor((rows - 1) / 3 * 100) / 100}, not {perplexity}.",
        i = "t-SNE needs three times as many other rows, and {.arg {arg}} has {format_count(rows)}
             in all."
      ),
      call
    )
  }
  as.integer(3 * perplexity)
}

# As `umap_ranges`.
tsne_ranges <- rbind(
  k = c(2, Inf), perplexity = c(1, 1e9), iterations = c(0, 1e6), exaggeration = c(1, 100)
)

place_on_tsne <- function(near, coords, job, runtime) {
  # A narrow search has too few neighbours for the layout's perplexity.
  job$perplexity <- max(min(job$perplexity, job$k / 3), 1)
  cpp_place_on_tsne(near, coords, job, runtime)
}
