# What every part does on its worker: takes a GPU and threads, and runs its task.

# Returns the task's `value`, and where and for how many `seconds` it ran; or a `failure`.
serve_part <- function(part) {
  settings <- part$settings
  version <- getNamespaceVersion("warpknn")
  if (version != settings$version) {
    stop("It has warpknn ", version, ". Install version ", settings$version, " there.")
  }
  started <- now()
  seat <- worker_seat(part$roster, part$slot)
  device <- worker_device(settings$device, seat$number, function() nrow(knn_devices()))
  threads <- settings$threads %||% worker_threads(seat$peers)
  rlang::local_options(!!!settings$options, warpknn.device = device, warpknn.threads = threads)
  tryCatch(
    {
      # The caller measures the recall of the whole.
      task <- get(part$task, mode = "function")
      value <- suppressWarnings(task(part$args), classes = "warpknn_warning_recall")
      list(value = value, seconds = now() - started, device = device, threads = as.integer(threads))
    },
    warpknn_error = function(cnd) {
      # These hold the frames, and so the rows.
      cnd[c("call", "trace")] <- NULL
      list(failure = cnd)
    }
  )
}

identify_worker <- function(args = NULL) {
  data.frame(host = Sys.info()[["nodename"]], pid = Sys.getpid())
}

# This worker's `number`, from 0, among the `peers` on its machine. A worker that is started for one
# part is on no roster, and goes by the `slot` that no other running part has.
worker_seat <- function(roster, slot, me = identify_worker()) {
  peers <- roster$pid[roster$host == me$host]
  if (me$pid %in% peers) {
    list(number = match(me$pid, peers) - 1, peers = length(peers))
  } else {
    list(number = slot - 1)
  }
}

worker_device <- function(device, seat, count_gpus) {
  if (!device %in% c("auto", "cuda")) {
    return(device)
  }
  gpus <- count_gpus()
  if (gpus == 0 && device == "auto") "cpu" else sprintf("cuda:%d", seat %% max(gpus, 1))
}

worker_threads <- function(peers) {
  if (is.null(peers)) {
    return(thread_count(NULL))
  }
  # future sets this to 1 on its workers.
  rlang::local_options(mc.cores = NULL)
  min(max(available_cores() %/% peers, 1), max_threads)
}
