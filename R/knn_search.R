#' Find the nearest rows to some queries
#'
#' @description
#' `knn_search()` finds the `k` rows of an index that are nearest to each query, on a GPU if there
#' is one. Give it plain data in place of an index for a one-off search.
#'
#' By default it takes the cheapest of three routes to the `recall` target, and names it in
#' `info$method`:
#'
#' * `"cagra"` walks the index's graph towards each query, which is a beam search. It suits single
#'   queries and small batches.
#' * `"cells"` groups the rows by k-means, and scans the groups nearest to each query, which is an
#'   IVF search. It suits batches of several thousand.
#' * `"exact"` considers every row. It serves small data, up to 8 columns (except under Hamming
#'   distance), strict filters, a large `k`, one-off searches with few queries, and any search for
#'   which it is expected to cost under 1.5 times as much as the others.
#'
#' @section Guarantees:
#' The guarantees of [knn_graph()] about validity, distances, exactness and threads hold here too,
#' for an index of the rows as it stores them. Besides:
#' * A row that `filter` excludes, or that has been removed, is never returned. Recall is as high
#'   under a filter as without one, however few rows pass and wherever they lie.
#' * In an exact search, or one with `itopk` fixed in [cagra()], a query's answer does not depend on
#'   the other queries.
#' * A batch of any size reaches `recall` on average, whether or not its queries are like the rows,
#'   and its outliers come within 0.02 of it. `info$recall` is within 0.02 of the truth. Numbers
#'   fixed in [cagra()] override the target, and for under 1,000 queries make that figure rough.
#' * For 1,000 queries or more, recall is measured on a sample of them that is solved exactly. For
#'   fewer, each walk shows how hard its query was, and the index has measured what such walks miss.
#'   A hard query gets a longer walk or an exact search, and the recall prints as an estimate. A
#'   target under about 0.96 saves no further time for so few queries.
#'
#' @section Limits:
#' Queries have the limits of the data in [knn_graph()] and [knn_index()], and:
#' * For Euclidean and Manhattan distance, no value of a query may be over about 1e24 times the
#'   largest that is searched.
#' * Under the inner product, a query whose last product is under 1e-4 of its length times the
#'   longest row's is finished on the CPU.
#' * A walk's list has at most 2,048 entries, so a larger `k` is searched exactly.
#'
#' @param index A [warpknn_index], or any `data` that [knn_graph()] takes.
#' @param queries One query a row, in any form that `data` can have. A plain vector is one query,
#'   unless the index has only one column. If both the queries and the index have column names,
#'   columns are matched by name: a missing one is an error, and further ones are left out.
#'   Otherwise they are matched by position.
#' @param k The number of rows to find for each query, up to the number that `index` holds.
#' @param metric For plain data, one of the metrics of [knn_graph()]; `NULL` is Euclidean. An index
#'   has its own metric, and any other is an error.
#' @param filter The rows that may be returned: row numbers or names, or a logical vector with an
#'   entry for each row, removed ones included. If fewer than `k` pass, the rest of each row of the
#'   result is `NA`.
#' @param method `"auto"`, `"exact"`, `"cagra"`, or settings from [cagra()]. With plain data, the
#'   last two build an index first, in double precision.
#' @param recall The target share of true neighbours, above 0 and at most 1. `1` means exact search,
#'   and is an error with CAGRA. Falling short of the target is a warning. Numbers fixed in
#'   [cagra()] win over the target, and then only a `recall` that you gave can cause a warning.
#' @param group,query_group The group of each row of `index` and of each query, as vectors or
#'   factors without `NA`. A query's neighbours then come only from its own group, and end in `NA`
#'   if that has fewer than `k` rows, or none. See "Groups" in [knn_graph()]. This needs plain data
#'   and not an index, shards or CAGRA. Rows and queries whose group has no counterpart need not be
#'   read, so a bad value among them may go unreported.
#' @param transposed If `TRUE`, `queries` has one observation a column, and so has `index` if it is
#'   plain data.
#' @param device As in [knn_graph()]. For an index, `"auto"` goes by the size of the index and not
#'   by the number of queries, so one loaded copy serves every search.
#' @inheritParams knn_graph
#'
#' @return A [warpknn_result] with a row per query and `k` columns. Its `idx` holds row numbers of
#'   `index`.
#' @seealso [knn_predict()] to turn the neighbours into labels, [knn_radius()] for every row within
#'   a distance, [warpknn_uwot] to hand them to uwot, and `vignette("search")`.
#' @export
#' @examples
#' known <- iris[c(TRUE, FALSE), ]
#' new <- iris[c(2, 52, 102), 1:4]
#'
#' index <- knn_index(known[1:4], threads = 2)
#' nn <- knn_search(index, new, k = 3, threads = 2)
#' nn
#' nn$idx
#'
#' # Only among some rows
#' knn_search(index, new, k = 3, filter = known$Species == "virginica", threads = 2)$idx
#'
#' # Only among rows of the query's own species
#' knn_search(
#'   known[1:4], new, k = 3,
#'   group = known$Species, query_group = c("setosa", "versicolor", "virginica"), threads = 2
#' )$idx
#'
#' # Once, with no index
#' knn_search(known[1:4], new, k = 3, metric = "cosine", threads = 2)$idx
knn_search <- function(index,
                       queries,
                       k = 10,
                       ...,
                       metric = NULL,
                       filter = NULL,
                       group = NULL,
                       query_group = NULL,
                       method = "auto",
                       recall = 0.99,
                       transposed = FALSE,
                       device = NULL,
                       threads = NULL,
                       progress = NULL) {
  # A single query takes only as long as a few dozen calls of R functions, so this makes as few as
  # it can.
  if (any(...length() > 0, missing(index), missing(queries))) {
    check_no_dots()
    check_supplied(index)
    check_supplied(queries)
  }
  call <- environment()
  kind <- data_kind(index, queries)
  args <- list(
    k = k, metric = metric, method = method, recall = recall, transposed = check_flag(transposed),
    device = device, threads = threads, kind = kind
  )
  plan <- if (kind == "index") cached_plan(index, args, call) else search_plan(index, args, call)
  job <- plan$job
  queries <- plan$describe(queries, args$transposed, plan$reference, call)
  if (entry_bytes * queries$rows * job$k > unchecked_bytes) {
    check_result_room(queries$rows, job$k)
  }
  if (!is.null(filter)) {
    job$filter <- as_rows_of(filter, index, plan$reference, "filter")
  }
  if (any(!is.null(group), !is.null(query_group))) {
    job$groups <- search_groups(group, query_group, plan, queries, job$filter, call)
    plan$info$groups <- job$groups$searched
  }
  runtime <- plan$runtime
  reporter <- progress_reporter(progress, call)
  if (!is.null(reporter)) {
    runtime$reporter <- reporter
  }

  result <- switch(kind,
    plain = search_data(plan$reference, queries, job, runtime, call),
    index = run_core(function() cpp_search_index(index, queries, job, runtime), NULL, queries),
    search_shards(index, plan, queries, job$filter, runtime, call)
  )
  info <- result$info
  if (info$recall < job$recall) {
    warn_search_recall(info, plan, asked = !missing(recall))
  }
  # `result` has the fields of `new_result()` already, and reusing it is faster.
  result$info <- c(plan$info, info)
  class(result) <- "warpknn_result"
  result
}

# Checks `index` and `args`, the arguments of a search that do not concern its queries. Returns:
# * `reference`: the description of the rows that are searched;
# * `job` and `runtime`: what the glue takes, as yet without a filter or a progress bar;
# * `method`, as the user gave it, and `fixed`: whether that fixes any number in `cagra()`;
# * `indexed`: whether `index` is one, and `sharded`: whether the work goes to workers;
# * `describe`: the function that describes the queries;
# * `info`: the fields of the result's `info` that are known already.
search_plan <- function(index, args, call) {
  reference <- as_reference(index, args$transposed, "index", call, args$metric)
  rows <- reference$live_rows %||% reference$rows
  held <- function() {
    if (rows > 0) format_counted(rows, "observation") else "had all its rows removed"
  }
  job <- list(
    k = check_k(args$k, rows, paste0("{.arg index} has ", held(), "."), call),
    metric = search_metric(args$metric, reference$metric, call),
    recall = check_recall(args$recall, call),
    filter = NULL
  )
  job <- c(job, search_method(args$method, job, call))
  if (!is_index(index)) {
    reference <- for_metric(reference, job$metric, call)
  }
  runtime <- runtime_settings(args$device, args$threads, progress = FALSE, call)
  info <- list(
    kind = "search",
    n_reference = as.integer(reference$rows),
    metric = job$metric,
    self = FALSE,
    searched_k = job$k,
    target = job$recall
  )
  # Workers choose their own threads, and `search_shards()` reports those.
  sharded <- args$kind %in% c("shards", "sharded_index")
  info$threads <- if (!sharded) runtime$threads
  list(
    reference = reference, job = job, runtime = runtime, method = args$method,
    fixed = fixes_numbers(job$cagra), indexed = is_index(index), sharded = sharded, info = info,
    describe = if (sharded) as_queries else cached_queries
  )
}

# As `search_plan()`, for an index. A loop of searches repeats its arguments, and comparing them is
# much faster than checking them again. So the last plan is kept, under a key of everything that it
# was made from.
cached_plan <- function(index, args, call) {
  fields <- if (is.list(index)) .subset(index, c("dim", "variables", "live_rows", "metric"))
  key <- list(fields, attr(index, "categories"), args, runtime_state())
  last <- the$search
  if (!identical(key, last$key)) {
    last <- the$search <- list(key = key, plan = search_plan(index, args, call))
  }
  last$plan
}

# As `as_queries()`, for a search in this process. A loop of single queries passes plain doubles
# with the same attributes each time, so the last such description is kept, and only its values are
# replaced.
cached_queries <- function(x, transposed, reference, call) {
  cols <- reference$cols
  form <- if (is.double(x) && !is.object(x) && length(x) == cols) {
    list(
      attributes(x), transposed, cols, reference$variables, is.null(reference$categories),
      reference$metric, reference$places
    )
  }
  last <- the$query
  if (!is.null(form) && identical(form, last$form)) {
    source <- last$source
    source$storage$values <- x
    return(source)
  }
  source <- as_queries(x, transposed, reference, call)
  if (!is.null(form)) {
    # The glue reads only the storage, so that is the one copy of the values to keep up to date.
    source[c("values", "shards")] <- NULL
    the$query <- list(form = form, source = source)
  }
  source
}

# Warns that the recall is short, unless the user has fixed the numbers and `asked` for no recall.
warn_search_recall <- function(info, plan, asked, call = caller_env()) {
  if (asked || !plan$fixed) {
    own <- if (plan$fixed) "Raise or drop the numbers in {.fn cagra}" else "Raise {.arg degree}"
    cure <- if (plan$sharded) "Raise the numbers of the index or of {.fn cagra}" else own
    hint <- paste0(cure, ', or use {.code method = "exact"}.')
    warn_recall(info$recall, plan$job$recall, hint, info$estimated, call)
  }
}

# Searches plain data. CAGRA needs an index, so for that method one is built and then dropped.
search_data <- function(data, queries, job, runtime, call) {
  if (job$method != "cagra") {
    search <- if (is.null(job$groups)) {
      function() cpp_search_data(data, queries, job, runtime)
    } else {
      function() cpp_search_groups(data, queries, job, runtime)
    }
    return(run_core(search, data, queries, call))
  }
  started <- now()
  # Double precision keeps the distances those of the user's own values.
  build <- list(
    metric = job$metric, degree = 64L, intermediate_degree = 128L, precision = "double", seed = 0
  )
  index <- build_index(data, build, runtime, call)
  on.exit(cpp_release(index))
  indexing <- now() - started
  result <- run_core(function() cpp_search_index(index, queries, job, runtime), data, queries, call)
  result$info$phases <- c(indexing = indexing, result$info$phases)
  result$info$seconds <- sum(result$info$phases)
  result
}

# The metric of a search, for which the user asked with `metric` or left it NULL. `own` is the
# metric of the index, or NULL for plain data.
search_metric <- function(metric, own, call = caller_env(), against = "index") {
  if (is.null(metric)) {
    return(own %||% "euclidean")
  }
  metric <- check_metric(metric, metric_names, call)
  if (!is.null(own) && metric != own) {
    stop_input(
      c(
        "{.arg metric} must be that of {.arg {against}}, {.val {own}}, not {.val {metric}}.",
        i = "Leave it {.code NULL}, or build another index."
      ),
      call
    )
  }
  metric
}

# The fields `method` and `cagra` of a job.
search_method <- function(method, job, call = caller_env()) {
  if (is_string(method, c("auto", "exact"))) {
    return(list(method = method, cagra = NULL))
  }
  if (is_string(method, "cagra")) {
    method <- cagra()
  }
  if (!inherits(method, "warpknn_cagra") || !is.list(method)) {
    stop_must_be(method, '"auto", "exact", "cagra" or a call to `cagra()`', "method", call)
  }
  settings <- check_cagra(method, call)
  check_approximate(job$recall, call)
  if ((settings$itopk %||% job$k) < job$k) {
    stop_input(
      c(
        "{.arg itopk} must be at least {.arg k}, which is {job$k}, not {settings$itopk}.",
        i = "Raise {.arg itopk}, or leave it {.code NULL}."
      ),
      call
    )
  }
  list(method = "cagra", cagra = settings)
}
