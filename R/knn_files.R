#' List the files that warpknn has written for shards
#'
#' @description
#' The index of a shard that is a file is saved as a file too, and holds a copy of the shard's rows.
#' warpknn never deletes one, since it can't know which indexes you have saved. `knn_files()` lists
#' them, so that you can, with [unlink()].
#'
#' Indexes share files: [knn_add()] and [knn_remove()] keep those of the shards that they do not
#' change, and building the same index again uses the same files. So to delete one index and keep
#' another, delete the [setdiff()] of their files.
#'
#' A build or a removal that finds the files of other indexes of its shards says so, in a message of
#' class `warpknn_message_files`.
#'
#' @param x One of:
#'   * A [warpknn_index], for its own files. Only an index of shards has any.
#'   * [knn_shards()], for the files of every index that lie beside those shards, and all the
#'     indexes and parts in their `checkpoint` folder. That includes any partial file that a killed
#'     process left.
#'
#' @return A character vector of paths.
#' @export
#' @examplesIf requireNamespace("future", quietly = TRUE)
#' path <- write_vectors(iris[1:4], tempfile(fileext = ".fbin"))
#' shards <- knn_shards(path)
#' index <- knn_index(shards, threads = 2)
#' index <- knn_remove(index, 7)
#' basename(knn_files(index))
#'
#' # The file of the first index still holds row 7. Keep only those of the second.
#' unlink(setdiff(knn_files(shards), knn_files(index)))
#'
#' unlink(c(knn_files(shards), path))
knn_files <- function(x) {
  check_supplied(x)
  if (is_shards(x)) {
    paths <- unlist(lapply(Filter(is_vectors, x$shards), `[[`, "path"))
    unique(c(files_with_stems(paths), stored_files(x$checkpoint, c(index_ending, checkpoint_name))))
  } else if (is_sharded_index(x)) {
    describe_manifest(x)
    index_files(x)
  } else if (is_index(x)) {
    character()
  } else {
    stop_must_be(x, "an index or the result of `knn_shards()`", "x", environment())
  }
}

# The path of a shard's index is a *stem*, then its key, then an ending. The stem is the shard's own
# path, or the shard's name in the checkpoint folder if there is one.
index_path <- function(stem, key) {
  paste0(stem, ".", key, ".warpknn.rds")
}

index_stem <- function(path) {
  sub(index_ending, "", path)
}

index_ending <- "[.][0-9a-f]{32}[.]warpknn[.]rds$"
checkpoint_name <- "^[a-z_]+-[0-9a-f]{32}[.]rds$"

# The file of an entry of a manifest, or NULL. An index that is held in the manifest itself may have
# a `copy` in the checkpoint folder.
entry_file <- function(entry) {
  entry$path %||% entry$copy
}

index_files <- function(manifest) {
  unique(as.character(unlist(lapply(manifest$shards, entry_file))))
}

# The files of other indexes of the same shards.
other_index_files <- function(manifest) {
  own <- index_files(manifest)
  setdiff(files_with_stems(index_stem(own)), own)
}

files_with_stems <- function(stems) {
  stems <- as.character(stems)
  files <- lapply(unique(dirname(stems)), function(folder) {
    found <- stored_files(folder, index_ending)
    found[file.path(folder, index_stem(basename(found))) %in% stems]
  })
  as.character(unlist(files))
}

# The files in `folder` whose names match any of the `patterns`. That includes those that
# `replace_file()` has not finished, which lie in hidden subfolders.
stored_files <- function(folder, patterns) {
  list_files <- function(folders, pattern) {
    list.files(as.character(folders), pattern, all.files = TRUE, full.names = TRUE)
  }
  list_files(c(folder, list_files(folder, "^[.]warpknn-")), paste(patterns, collapse = "|"))
}

# As in "3 (12.5 MB), in /data".
describe_files <- function(paths) {
  bytes <- structure(sum(file.size(paths), na.rm = TRUE), class = "object_size")
  sprintf(
    "%s (%s), in %s", format_count(length(paths)), format(bytes, units = "auto", standard = "SI"),
    toString(unique(dirname(paths)))
  )
}

inform_other_files <- function(manifest) {
  others <- other_index_files(manifest)
  if (length(others) > 0) {
    cli::cli_inform(
      c(
        "Files of other indexes of these shards: {describe_files(others)}.",
        i = "They hold copies of the rows. {.code ?knn_files} shows how to delete them."
      ),
      class = "warpknn_message_files"
    )
  }
}
