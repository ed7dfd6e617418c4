#' Spread the work over several GPUs or machines
#'
#' @description
#' `knn_shards()` joins matrices or vector files into one data set, without copying them. Its rows
#' are those of the first shard, then those of the second, and so on. Give it to [knn_graph()],
#' [knn_index()], [knn_search()] or [knn_radius()], as data or as queries. They cut their work into
#' parts, and run the parts as futures under your [future::plan()].
#'
#' The guarantees of those functions hold, and the plan and the number of workers do not change a
#' result, if the workers have one model of GPU or CPU. Rows are searched for in other parts as
#' queries, so the limits of [knn_search()] apply to a graph too. `vignette("shards")` shows the
#' whole workflow.
#'
#' @section Workers:
#' Every worker needs this version of warpknn, and must see each file at the same path.
#'
#' * With `device = "cuda"`, or `"auto"` for a job that is not small, the workers on a machine take
#'   its usable GPUs in turn, and share them if need be. `"cuda:1"` puts them all on that GPU.
#' * `threads` and the options `warpknn.gpu_memory` and `warpknn.cpu_memory` apply to each worker.
#'   By default the workers of a `multisession` or `cluster` plan divide their machine's cores.
#' * There are about as many parts in each step as there are shards, and at least eight. Use at
#'   least as many shards as workers. The shards need not be of one size, except to build an index.
#' * If shards are files, the calling process holds the result and no rows. A worker takes at most
#'   half of the rows or a sample of a few thousand, and at most about 8 GB of them as doubles. To
#'   build or search an index it holds one shard.
#' * A worker that dies gives an error of class `warpknn_error_worker`. An interrupt returns at
#'   once, but workers first finish the parts that they have begun.
#'
#' A graph sorts the rows into k-means cells, and searches for each row in its own cell and the few
#' others that lie near it. So does a search of shards for very many queries. If that is
#' approximate, its method is `"cells"`, or `"nndescent"` if you named that. If it is exact, or by
#' radius, it leaves out only the cells that are proved to be too far away. Each query goes to every
#' shard if there are under 10,000 rows, if cells would save no work, and in a search of an index.
#'
#' Approximate routes miss most for outliers. So unless you fix the numbers of [nn_descent()] or
#' [cagra()], the rows or queries that are farthest from their neighbours are checked apart, and are
#' searched for further if their recall is short.
#' The recall of a search for under 1,000 queries is estimated from the shards' own figures, or is
#' measured if those can't place it within 0.02.
#'
#' A result's `info` gains `parts`, the number of parts that ran; `resumed`, the number that came
#' from the checkpoint; and `worker_seconds`, the workers' total time on those that ran.
#'
#' @section Checkpoints:
#' With `checkpoint`, each finished part is saved in that folder, and the same call repeats only the
#' others. A part is filed under a hash of the data's values, the arguments and the package's
#' version, so one folder can serve any number of jobs, and changed data is never taken for the old.
#' That costs one more reading of the data in every call. Each file has a checksum, and a damaged
#' part is computed again. Nothing is deleted: remove the folder when you no longer need it, unless
#' it holds an index.
#'
#' @section Indexes:
#' [knn_index()] builds an index of each shard, and a search merges their answers. The result is a
#' [warpknn_index] that [knn_add()], [knn_remove()] and [knn_release()] take too. `knn_add()` makes
#' the new rows further shards, so add few and large batches. `knn_remove()` makes a new index of
#' each shard that loses rows, without their values, so remove rows in batches too.
#'
#' The index of a file is saved as a file, ending in `.warpknn.rds`, in the `checkpoint` folder or
#' else beside the shard. The R object is then a small manifest of those files, which must stay
#' where they are. A worker keeps the last one that it searched loaded, so searches are quickest
#' with a worker for each shard. The index of a matrix stays in the object, and is sent to a worker
#' for every search.
#'
#' An index holds its own copy of the rows, and answers as they were when it was built. A search of
#' a file that has been damaged gives an error of class `warpknn_error_format`, and building the
#' same index again repairs it. [knn_radius()] needs `queries` with an index of shards,
#' [write_hnsw()] does not take one, and it can't serve as other verbs' data. `index[rows, ]` reads
#' the shards that hold those rows into the calling process. Row names are kept in the R object, and
#' never in the files. Looking one up reads them all.
#'
#' @section Files:
#' [knn_files()] lists what has been written for some shards or for an index, so that you can
#' delete it. Building the same index again writes nothing. Any other build, and [knn_remove()],
#' write new files and leave those of the old index, which therefore still hold its rows.
#'
#' Only you can read these files, or a checkpoint folder that warpknn makes. The exception is an
#' index beside a shard that everyone may read. To share an index with other accounts, use
#' [Sys.chmod()] on its files.
#'
#' @section Format:
#' The manifest's fields are private. In format 2 they are `format`; `metric`, `dim`, `variables`,
#' `degree`, `intermediate_degree` and `seed`, as in a [warpknn_index]; `precision`; `live`, which
#' is empty or has a zero byte for each removed row; `row_names`, which is empty or has a name or
#' `NA` for each row, and their `name_checksum`; `shards`; and a `checksum` of the others.
#' `shards` lists each shard's number of `rows`, how many were `removed`, and its `index` or else
#' the `path` and `key` of its file. The file is an RDS of a list with that `key` and the `index`.
#' If the entry is `checksummed`, 16 bytes of checksum follow.
#'
#' Format 1 is still read. It has no checksums, and its shards keep the values of removed rows until
#' the next call of [knn_remove()]. Build such an index again to have damage noticed.
#'
#' @param x The shards: a list of anything that [knn_graph()] takes as `data`, or of the paths of
#'   files that [read_vectors()] reads. A character vector of paths will do. All must have the same
#'   variables, which are matched by name where they have names. Row names are kept if every shard
#'   has them.
#' @param ... Must be empty. The arguments that follow must be named in full.
#' @param checkpoint A folder in which to keep finished parts, or `NULL`. It is made if need be.
#'
#' @return An object of class `warpknn_shards`.
#' @export
#' @examplesIf requireNamespace("future", quietly = TRUE)
#' paths <- tempfile(c("first", "second"), fileext = ".fbin")
#' write_vectors(iris[1:50, 1:4], paths[[1]])
#' write_vectors(iris[51:150, 1:4], paths[[2]])
#' shards <- knn_shards(paths)
#' shards
#'
#' # After future::plan("multisession", workers = 2), this would run on two processes.
#' knn_graph(shards, k = 5, threads = 2)
#' unlink(paths)
knn_shards <- function(x, ..., checkpoint = NULL) {
  check_no_dots()
  check_supplied(x)
  call <- environment()
  if (!(rlang::is_bare_list(x) || is.character(x)) || !is.null(dim(x)) || length(x) == 0) {
    stop_must_be(x, "a list of matrices or of paths, with at least one", "x", call)
  }
  args <- sprintf("x[[%d]]", seq_along(x))
  containers <- Map(function(shard, arg) {
    is_path <- is.character(shard) && is.null(dim(shard))
    if (is_path) open_vectors(check_path(shard, arg, call), arg, call) else shard
  }, x, args, USE.NAMES = FALSE)
  # Only a verb knows whether its metric takes text.
  describe <- function(shard, arg) as_source(allow_text(shard, FALSE), FALSE, arg, call, 0)
  shards <- Map(describe, containers, args)
  # A verb may be told that shards are transposed, and then it is their rows that must agree. So the
  # columns can be checked here only if the numbers of rows differ.
  if (length(unique(counts_of(shards, "rows"))) > 1) {
    match_shards(shards, call)
  }
  if (!is.null(checkpoint)) {
    checkpoint <- make_folder(check_path(checkpoint), call)
  }
  structure(
    list(shards = containers, checkpoint = checkpoint),
    class = "warpknn_shards"
  )
}

#' @export
print.warpknn_shards <- function(x, ...) {
  rows <- vapply(x$shards, NROW, numeric(1))
  cols <- vapply(x$shards, NCOL, numeric(1))
  extent <- function(sizes) paste(format_count(unique(range(sizes))), collapse = " to ")
  files <- sum(vapply(x$shards, is_vectors, logical(1)))
  writeLines(c(
    sprintf(
      "<warpknn_shards> %s, of %s rows and %s columns", format_counted(length(rows), "shard"),
      extent(rows), extent(cols)
    ),
    sprintf("Files: %d", files),
    paste("Checkpoint:", x$checkpoint %||% "none")
  ))
  invisible(x)
}

is_shards <- function(x) {
  inherits(x, "warpknn_shards")
}
