# Saves finished tasks, so that a call that is repeated runs only the others. `run_tasks()` in
# shards-run.R reads them back.
#
# Each is a file whose name has a hash of all that went into it: the data's values, the job, the
# package's version, the device and the task's spec. So a saved task is never taken for another,
# even if an earlier step has since been redone with a different result.

# Returns the full path of a folder that can be written to. One that is made here is private, and
# one that exists keeps its permissions.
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
  unlist(lapply(run$tables, `[[`, "checkpoint"))[1]
}

# If one of the run's tables has a checkpoint folder, hashes their values, and has the run's later
# tasks saved there. `job` must hold whatever else determines the tasks' values, besides their
# specs.
open_checkpoint <- function(run, job) {
  folder <- checkpoint_folder(run)
  if (is.null(folder)) {
    return(invisible())
  }
  values <- lapply(run$tables, function(table) {
    collect_tasks(run, "hashing", "hash_values", table_blocks(table), function(rows) {
      pack_rows(table, rows, run$call)
    })
  })
  key <- rlang::hash(list(run$settings[c("version", "device")], run$metric, job, values))
  run$checkpoint <- list(folder = make_folder(folder, run$call), key = key)
}

# Returns NULL if tasks are not saved. Users see these names, so they say "part", as the help does.
checkpoint_path <- function(run, fun, spec) {
  if (!is.null(run$checkpoint)) {
    hash <- rlang::hash(list(run$checkpoint$key, spec))
    file.path(run$checkpoint$folder, sprintf("%s-%s.rds", sub("_task$", "_part", fun), hash))
  }
}

# A task that read a file while it changed must not be saved under the hash of the old values.
write_checkpoint <- function(run, outcome, path) {
  if (!is.null(path)) {
    check_files_unchanged(run)
    write_stored(list(outcome = outcome), basename(path), path, call = run$call)
  }
}
