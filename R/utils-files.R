# Paths, and writing a file whole or not at all.

# As on Linux, a longer chain of symbolic links is taken for a loop.
most_links <- 40

check_path <- function(path, arg = caller_arg(path), call = caller_env()) {
  check_supplied(path, arg, call)
  if (!is_string(path) || !nzchar(path)) {
    stop_must_be(path, "one path", arg, call)
  }
  path.expand(as.character(path))
}

# Calls `write(temporary)`, and renames that file to `path`, so a failure or an interrupt leaves
# whatever was at `path` before. As with an ordinary write, a link is followed, a file keeps its
# permissions, and a pipe or a device is written to and not replaced. The file gets no permission
# that `widest` lacks.
write_atomically <- function(path, write, call = caller_env(), widest = "777") {
  # R reports a full disk, and the reason why a file can't be made, only in a warning.
  withCallingHandlers(
    if (cpp_is_special_file(enc2native(path))) {
      write(path)
    } else {
      replace_file(follow_links(path), write, widest)
    },
    simpleWarning = function(cnd) stop_unwritten(path, conditionMessage(cnd), call),
    simpleError = function(cnd) stop_unwritten(path, conditionMessage(cnd), call)
  )
  invisible(path)
}

# The new file is made in a private folder, since a reader who opened it before its permissions were
# set could go on reading. That folder is beside `target`, which makes the rename atomic.
replace_file <- function(target, write, widest) {
  folder <- tempfile(".warpknn-", dirname(target))
  on.exit(unlink(folder, recursive = TRUE, expand = FALSE))
  dir.create(folder, mode = "700")
  temporary <- file.path(folder, basename(target))
  file.create(temporary)
  if (file.exists(target)) {
    # The permissions of one group must not pass to another.
    same_group <- identical(file.info(target)$gid, file.info(temporary)$gid)
    Sys.chmod(temporary, file.mode(target) & if (same_group) "777" else "707", use_umask = FALSE)
  }
  restrict_file(temporary, widest)
  write(temporary)
  file.rename(temporary, target)
}

restrict_file <- function(path, widest) {
  Sys.chmod(path, file.mode(path) & widest, use_umask = FALSE)
}

# The file that `path` leads to, which need not exist.
follow_links <- function(path) {
  for (i in 0:most_links) {
    link <- Sys.readlink(path)
    if (link %in% c("", NA)) {
      return(path)
    }
    path <- if (startsWith(link, "/")) link else file.path(dirname(path), link)
  }
  stop("Its symbolic links form a loop.")
}

# Calls `write(connection)` with `path` open in that `mode`. R warns of a failure to open or to
# close before it frees the connection, so a handler that exits there would leak it.
with_connection <- function(path, write, mode = "wb") {
  connection <- file(path, raw = TRUE)
  on.exit({
    failure <- NULL
    withCallingHandlers(close(connection), warning = function(cnd) {
      failure <<- cnd
      invokeRestart("muffleWarning")
    })
    if (!is.null(failure)) warning(failure)
  })
  open(connection, mode)
  write(connection)
}

# The error's field `path` tells it from one about the data.
stop_unwritten <- function(path, reason, call) {
  stop_warpknn(
    c(
      "Can't write {.file {path}}.",
      x = "{reason}",
      i = "Its folder must exist, be writable, and have room."
    ),
    "warpknn_error_input", call,
    path = path
  )
}
