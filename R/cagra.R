#' Settings for the search of an index's graph
#'
#' @description
#' A CAGRA search keeps a list of the best rows that it has seen. Each iteration takes the first few
#' that it has not expanded yet, and offers the list their neighbours in the graph. The list is then
#' re-ranked in double precision. Pass `cagra()` as the `method` of [knn_search()] to control this.
#'
#' With no number fixed, the index's calibration chooses the list for the `recall` target. A batch
#' of 1,000 queries or more is searched again with longer lists until it reaches the target, and its
#' outliers are searched further if they fall short. In a smaller batch each query that proves hard
#' is searched again, with a longer list or exactly.
#'
#' With any number fixed, the search runs once and reports its recall. In both cases, a query whose
#' list holds too few allowed rows, or rows too close to be told apart, is searched exactly.
#' `info$exact_rows` in the result counts all that were.
#'
#' With no number fixed, a GPU expands more rows at a time for up to 16 queries. And a batch of
#' 1,000 or more with a target under 0.98 first follows only half of each row's edges, if the
#' calibration says that this suits the target.
#'
#' For fewer than 1,000 queries and fixed numbers, the recall is a rough estimate from the index's
#' calibration, which uses the default `width`. If `max_iterations` stops a walk before it can
#' expand its list, the estimate is cut in proportion, and is then usually too low.
#'
#' @param itopk The length of the list, from `k` to 2,048. Longer lists give a higher recall and
#'   take more time. If `itopk` is `NULL`, a `k` above 2,048 is searched exactly.
#' @param width The number of rows to expand in each iteration, at most 64.
#' @param max_iterations The most iterations to run. By default a walk goes on until it has expanded
#'   its whole list.
#' @param blocks On a GPU, whether each query gets a `"single"` block of threads, which suits large
#'   batches, or several (`"multi"`), which suits a few queries.
#' @param persistent If `TRUE`, the GPU's kernel stays resident between calls, which spares a loop
#'   of single queries the cost of launching it. It leaves after 0.1 seconds without a query. It
#'   stays away while warpknn has other work for the GPU, which includes a search with a `filter`.
#'   Neither this nor `blocks` changes an answer, and the CPU ignores both.
#'
#' @return An object of class `warpknn_cagra`. For a loop of single queries, make it once.
#' @export
#' @examples
#' x <- matrix(rnorm(3000 * 10), ncol = 10)
#' index <- knn_index(x[1:2000, ], degree = 16, threads = 2)
#' quick <- cagra(itopk = 16, max_iterations = 4)
#' quick
#' knn_search(index, x[2001:3000, ], method = quick, threads = 2)
cagra <- function(itopk = NULL,
                  width = NULL,
                  max_iterations = NULL,
                  blocks = c("auto", "single", "multi"),
                  persistent = FALSE) {
  structure(check_cagra(as.list(environment())), class = "warpknn_cagra")
}

#' @export
print.warpknn_cagra <- function(x, ...) {
  values <- vapply(x, function(value) format(value %||% "automatic"), character(1))
  writeLines(c(sprintf("<%s>", class(x)[[1]]), paste0(names(x), ": ", values)))
  invisible(x)
}

# Enforces what the core needs of `CagraSettings`. The verb checks again what the constructor did,
# since a list can be edited in between.
check_cagra <- function(settings, call = caller_env()) {
  blocks <- settings[["blocks"]]
  list(
    itopk = check_setting(settings, "itopk", max_itopk, call),
    width = check_setting(settings, "width", max_beam_width, call),
    max_iterations = check_setting(settings, "max_iterations", call = call),
    blocks = check_default_choice(blocks, c("auto", "single", "multi"), call = call),
    persistent = check_flag(settings[["persistent"]], "persistent", call)
  )
}
