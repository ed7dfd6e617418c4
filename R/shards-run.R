# Runs the parts of a sharded call as futures.

# The least work that repays starting a GPU, as `repays_a_gpu()` in the core counts it.
least_gpu_work <- 2e10

# The state of one call. `given` holds the user's `device` and `threads`. `work` has the `metric`,
# the `rows` and `cols` that are searched for so many `queries`, and the `tables` that are read.
new_run <- function(runtime, given, work, call) {
  if (!requireNamespace("future", quietly = TRUE)) {
    stop_warpknn(
      c("Shards need the package {.pkg future}.", i = 'Run {.code install.packages("future")}.'),
      NULL, call
    )
  }
  # This is settled for all parts at once, so that equal rows get equal distances.
  device <- given$device %||% getOption("warpknn.device", "auto")
  if (device == "auto" && prod(work$rows, work$queries, work$cols + 16) <= least_gpu_work) {
    device <- "cpu"
  }
  run <- rlang::new_environment(list(
    call = call, runtime = runtime, work = work, devices = character(), threads = 0L,
    parts = 0L, resumed = 0L, worker_seconds = 0, phases = numeric()
  ))
  run$settings <- list(
    version = getNamespaceVersion("warpknn"),
    device = device,
    threads = given$threads %||% getOption("warpknn.threads"),
    options = device_options()
  )
  if (device != "cpu" || is.null(run$settings$threads)) {
    run$roster <- call_roll(run)
  }
  run
}

# The `work` of a search of `reference` for `queries`, or if those are NULL for its own rows.
search_work <- function(reference, queries, metric) {
  list(
    metric = metric, rows = reference$rows, cols = reference$cols,
    queries = (queries %||% reference)$rows,
    tables = Filter(function(table) !is.null(table$shards), list(reference, queries))
  )
}

# The `host` and `pid` of each worker, if the plan keeps its workers. There is a `task` for each,
# and all are started before any is collected, so no worker gets two.
call_roll <- function(run, task = "identify_worker") {
  if (!inherits(future::plan(), "cluster")) {
    return(NULL)
  }
  # These are no parts of the work, so a copy of the run counts them.
  specs <- rep(list(list()), future::nbrOfWorkers())
  unique(do.call(rbind, collect_parts(rlang::env_clone(run), "calling workers", task, specs)))
}

# As `run_parts()`, and returns the values in the order of `specs`.
collect_parts <- function(run, phase, task, specs, pack = identity) {
  values <- vector("list", length(specs))
  run_parts(run, phase, task, specs, pack, function(value, i) values[i] <<- list(value))
  values
}

# Lists with the same fields as one list, in which each field is theirs end to end.
join_fields <- function(lists) {
  do.call(Map, c(list(c), lists))
}

# Has a worker call the function named `task` with `pack(spec)`, for each of `specs`. A spec is
# small, and with the run's checkpoint key it must determine the value. `receive(value, i)` gets
# the values in no fixed order. After a failure, the parts that are running finish and are saved.
run_parts <- function(run, phase, task, specs, pack, receive) {
  started <- now()
  # Some plans draw from R's random stream, as those of future.batchtools do.
  stream <- globalenv()$.Random.seed
  on.exit(restore_stream(stream))
  step <- rlang::new_environment(list(
    phase = phase, receive = receive, done = 0,
    slots = vector("list", min(future::nbrOfWorkers(), length(specs))),
    failures = vector("list", length(specs))
  ))
  for (i in seq_along(specs)) {
    path <- checkpoint_path(run, task, specs[[i]])
    saved <- read_checkpoint(path)
    if (!is.null(saved)) {
      run$resumed <- run$resumed + 1L
      accept_part(run, step, saved, i)
      next
    }
    await_slots(run, step, any)
    if (any(lengths(step$failures) > 0)) break
    slot <- which.min(lengths(step$slots))
    future <- start_part(run, task, pack(specs[[i]]), slot)
    step$slots[[slot]] <- list(number = i, path = path, future = future)
  }
  await_slots(run, step, all)
  run$phases[phase] <- sum(run$phases[phase], now() - started, na.rm = TRUE)

  failed <- match(TRUE, lengths(step$failures) > 0)
  if (!is.na(failed)) {
    stop_part_failed(run, step$failures[[failed]], specs[[failed]])
  }
  check_files_unchanged(run)
}

# A worker checks a file as it opens it, but the file may change while the worker reads.
check_files_unchanged <- function(run) {
  for (table in run$work$tables) {
    for (shard in table$shards) {
      if (is_vectors(shard$values)) check_unchanged(shard$values, shard$arg, run$call)
    }
  }
}

restore_stream <- function(stream) {
  rlang::env_bind(globalenv(), .Random.seed = stream %||% rlang::zap())
}

# Accepts the parts that finish, until `any` or `all` of the slots are free.
await_slots <- function(run, step, enough) {
  while (!enough(lengths(step$slots) == 0)) {
    busy <- which(lengths(step$slots) > 0)
    for (slot in busy) {
      part <- step$slots[[slot]]
      outcome <- poll_part(run, part)
      if (!is.null(outcome)) {
        step$slots[slot] <- list(NULL)
        accept_part(run, step, outcome, part$number)
      }
    }
    if (!is.null(run$runtime$reporter)) {
      run$runtime$reporter(step$phase, step$done / length(step$failures))
    }
    if (all(lengths(step$slots[busy]) > 0)) Sys.sleep(0.005)
  }
}

accept_part <- function(run, step, outcome, i) {
  if (!is.null(outcome$failure)) {
    step$failures[[i]] <- outcome$failure
    return(invisible())
  }
  run$devices <- union(run$devices, outcome$device)
  run$threads <- max(run$threads, outcome$threads)
  step$receive(outcome$value, i)
  step$done <- step$done + 1
}

# A future, or the error that stopped it from starting.
start_part <- function(run, task, args, slot) {
  part <- list(task = task, args = args, slot = slot, settings = run$settings, roster = run$roster)
  # That limit guards against exporting data by accident.
  rlang::local_options(future.globals.maxSize = Inf)
  tryCatch(
    future::future(
      quote(asNamespace("warpknn")$serve_part(part)),
      substitute = FALSE, envir = baseenv(), globals = list(part = part), label = task
    ),
    FutureError = identity
  )
}

# What `serve_part()` returned, or a `failure`, or NULL if the part is still running.
poll_part <- function(run, part) {
  if (inherits(part$future, "error")) {
    return(list(failure = part$future))
  }
  outcome <- tryCatch(
    if (future::resolved(part$future)) future::value(part$future),
    error = function(cnd) list(failure = cnd)
  )
  if (!is.null(outcome$seconds)) {
    run$parts <- run$parts + 1L
    run$worker_seconds <- run$worker_seconds + outcome$seconds
    outcome$failure <- rlang::catch_cnd(write_checkpoint(run, outcome, part$path), "warpknn_error")
  }
  outcome
}

# The fields of `info` that say how the parts ran.
run_info <- function(run) {
  mget(c("parts", "resumed", "worker_seconds"), run)
}

run_devices <- function(run) {
  toString(sort(run$devices))
}
