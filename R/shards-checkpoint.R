# Finished parts, each in a file that is named by a hash of all that went into it.

# A folder that is made here is private. One that exists keeps its permissions.
make_folder <- function(path, call) {
  dir.create(path, showWarnings = FALSE, recursive = TRUE, mode = "700")
  if (!dir.exists(path) || file.access(path, mode = 2) != 0) {
    stop_input(
      "{.arg checkpoint} must be a folder that can be written to, and {.file {path}} is not.",
      call
    )
  }
  normalizePath(path)
}

checkpoint_folder <- function(run) {
  unlist(lapply(run$work$tables, `[[`, "checkpoint"))[1]
}

# From here on the run's parts are saved, if one of its tables has a checkpoint. `job` is whatever
# determines their values besides those tables and the parts' specs.
open_checkpoint <- function(run, job) {
  folder <- checkpoint_folder(run)
  if (is.null(folder)) {
    return(invisible())
  }
  values <- lapply(run$work$tables, function(table) {
    collect_parts(run, "hashing", "hash_values", in_parts(table), function(rows) {
      pack_rows(table, rows, run$call)
    })
  })
  key <- rlang::hash(list(run$settings[c("version", "device")], run$work$metric, job, values))
  run$checkpoint <- list(folder = make_folder(folder, run$call), key = key)
}

# NULL if parts are not saved.
checkpoint_path <- function(run, task, spec) {
  if (!is.null(run$checkpoint)) {
    name <- sprintf("%s-%s.rds", task, rlang::hash(list(run$checkpoint$key, spec)))
    file.path(run$checkpoint$folder, name)
  }
}

# A part that read a file while it changed must not be saved under the hash of the old values.
write_checkpoint <- function(run, outcome, path) {
  if (!is.null(path)) {
    check_files_unchanged(run)
    write_stored(list(outcome = outcome), basename(path), path, call = run$call)
  }
}

# NULL unless the file is whole, and was written under this name.
read_checkpoint <- function(path) {
  if (!is.null(path)) read_stored(path, basename(path))$outcome
}
