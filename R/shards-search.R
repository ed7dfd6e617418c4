# Searches over shards. Blocks of queries meet *targets*: blocks of the data, or the shards of an
# index. A target has the `offset` and the number of its `rows`, and an `index` or the `path` of one
# if it is not data.

# kAuditedQueries of the core.
audited_queries <- 1000

# How far a reported recall may be from the truth.
recall_tolerance <- 0.02

# `knn_search()`, where `index` or `queries` is sharded. `args` holds its other arguments.
search_shards <- function(index, queries, args, call) {
  started <- now()
  reference <- describe_targets(index, args$transposed, "index", call)
  plan <- search_plan(
    reference, args$k, args$metric, args$method, args$recall, args$device, args$threads, call
  )
  job <- plan$job
  queries <- as_table(queries, args$transposed, "queries", call, min_rows = 0, vector_is_row = TRUE)
  queries <- match_table(queries, reference, call)
  check_result_room(queries$rows, job$k, call)
  allowed <- reference[["live"]]
  if (!is.null(args$filter)) {
    allowed <- as_row_mask(args$filter, reference$rows, "filter", call) & (allowed %||% TRUE)
  }
  runtime <- runtime_settings(args$device, args$threads, args$progress, call)
  run <- new_run(runtime, args, search_work(reference, queries, job$metric), call)
  open_checkpoint(run, list("search", job, allowed, if (is_index(index)) index))

  search <- list(reference = reference, queries = queries, allowed = allowed, k = job$k)
  found <- search_to_recall(run, search, job, args$method, plan$fixed)
  info <- found$info
  info[c("device", "seconds", "phases")] <- list(run_devices(run), now() - started, run$phases)
  plan$info$threads <- run$threads
  if (info$recall < job$recall && (!plan$fixed || args$recall_given)) {
    hint <- 'Raise the numbers of the index or of {.fn cagra}, or use {.code method = "exact"}.'
    warn_recall(info$recall, job$recall, hint, info$estimated, call)
  }
  new_result(found$idx, found$dist, c(plan$info, info, run_info(run)))
}

# A table or the description of an index, with its `targets`.
describe_targets <- function(x, transposed, arg, call) {
  if (is_sharded_index(x)) {
    return(describe_manifest(x, call))
  }
  if (is_index(x)) {
    reference <- describe_index(x, call)
    return(c(reference, list(targets = list(list(offset = 0L, rows = reference$rows, index = x)))))
  }
  with_targets(as_table(x, transposed, arg, call))
}

# The targets are the blocks of `in_parts()`, found without listing their rows.
with_targets <- function(table) {
  size <- as.integer(even_size(table$rows, table$rows / part_count(table)))
  table$targets <- lapply(seq.int(0L, as.integer(table$rows) - 1L, by = size), function(offset) {
    list(offset = offset, rows = min(size, as.integer(table$rows) - offset))
  })
  table
}

# The `idx`, `dist` and `info` of a search. Each target aims above the recall that their merged
# answers must have, and if those fall short all the same, the search is exact.
#
# A large batch is audited. A small one relies on the targets' own figures, whose losses bound that
# of the merged answers, and is audited only if that bound is too loose or too low.
search_to_recall <- function(run, search, job, method, fixed) {
  count <- search$queries$rows
  large <- count >= audited_queries
  least_trusted <- max(job$recall, 1 - recall_tolerance)
  recall <- if (fixed) {
    job$recall
  } else if (large) {
    inner_recall(job$recall, share = 1 / 2)
  } else {
    inner_recall(least_trusted, share = 1 / length(search$reference$targets))
  }
  if (identical(method, "auto") && search$queries$cols <= most_exact_cols) {
    method <- "exact"
  }
  found <- search_targets(run, c(search, list(method = method, recall = recall)), "searching")
  info <- found$info
  if (info$method == "exact") {
    return(list(idx = found$idx, dist = found$dist, info = info))
  }

  if (!fixed) {
    solve_outliers(found, function(rows) solve_exactly(run, search, rows, "scanning"))
    info$exact_rows <- max(info$exact_rows, length(found$solved))
  }
  info[c("recall", "estimated")] <- list(1 - found$loss, TRUE)
  if (large || info$recall < least_trusted) {
    solve <- function(rows) solve_exactly(run, search, rows, "measuring recall")
    info[c("recall", "estimated")] <- list(audit_recall(found, solve, seed = 0, round = 0), FALSE)
  }
  if (info$recall < job$recall && !fixed) {
    found <- solve_exactly(run, search, NULL, "scanning")
    info[c("recall", "exact_rows")] <- list(1, as.integer(count))
  }
  list(idx = found$idx, dist = found$dist, info = info)
}

# The target for a step that may lose this `share` of what the whole may lose.
inner_recall <- function(recall, share) {
  max(recall, min(1 - share * (1 - recall), 0.9999))
}

solve_exactly <- function(run, search, rows, phase) {
  search_targets(run, c(search, list(rows = rows, method = "exact", recall = 1)), phase)
}

# The `k` nearest rows of the `reference` to each of the `queries`, or to those numbered `rows`, by
# a `method` and to a `recall`. Only rows that are `allowed` count, if that is given. If `self` is
# given, the queries are the reference, and it says whether each comes first or is left out.
# The lists' `loss` is the sum of the recall that each target says it lost.
search_targets <- function(run, search, phase) {
  queries <- search$queries
  rows <- search$rows %||% seq_len(queries$rows)
  whole <- is.null(search$rows)
  lists <- new_lists(length(rows), search$k, isTRUE(search$self), if (whole) queries$names)
  job <- list(
    k = search$k - isTRUE(search$self), metric = run$work$metric, method = search$method,
    recall = search$recall, without_own = !is.null(search$self)
  )
  specs <- pair_up(search$reference, queries, rows, job)
  infos <- vector("list", length(specs))
  pack <- function(spec) pack_search(spec, search, run$call)
  run_parts(run, phase, "search_part", specs, pack, function(found, i) {
    merge_lists(lists, specs[[i]]$places, found, run$runtime)
    infos[i] <<- list(found$infos)
  })
  lost <- vapply(infos, function(part) sum(1 - counts_of(part, "recall")), numeric(1))
  lists$loss <- sum(lost * lengths(lapply(specs, `[[`, "rows"))) / max(length(rows), 1)
  lists$info <- merge_infos(unlist(infos, recursive = FALSE))
  lists
}

# A spec for each block of `rows` and each bundle of targets. With many blocks, a part takes many
# targets in turn, which keeps the parts from growing with the square of the shards. Parts with the
# same targets are neighbours, so a worker seldom changes its index.
pair_up <- function(reference, queries, rows, job) {
  # The rows of a sample are few, and are worth no more parts than the targets give.
  is_sample <- length(rows) < queries$rows && length(rows) * queries$cols < block_values * 16
  blocks <- if (is_sample) list(seq_along(rows)) else in_parts(queries, seq_along(rows))
  count <- length(reference$targets)
  most <- if (is.null(reference$shards)) 1 else length(blocks)
  if (most > 1 && !is_on_disk(reference)) {
    most <- min(most, part_values * count / reference$rows / reference$cols)
  }
  specs <- lapply(in_even_blocks(seq_len(count), max(floor(most), 1)), function(targets) {
    lapply(blocks, function(places) {
      list(places = places, rows = rows[places], targets = targets, job = job)
    })
  })
  unlist(specs, recursive = FALSE)
}

pack_search <- function(spec, search, call) {
  targets <- lapply(search$reference$targets[spec$targets], function(target) {
    rows <- target$offset + seq_len(target$rows)
    if (!is.null(search$reference$shards)) {
      target$parcel <- pack_rows(search$reference, rows, call)
    }
    target$filter <- search$allowed[rows]
    target
  })
  c(spec$job, list(
    queries = pack_rows(search$queries, spec$rows, call),
    own = if (spec$job$without_own) spec$rows,
    targets = targets
  ))
}

open_target <- function(target) {
  if (is.null(target$parcel)) target_index(target) else unpack_rows(target$parcel)
}

search_part <- function(args) {
  queries <- unpack_rows(args$queries)
  lists <- new_lists(nrow(queries), args$k)
  runtime <- runtime_settings(NULL, NULL, progress = FALSE)
  infos <- list()
  for (target in args$targets) {
    if (identical(target$removed, target$rows)) next
    index <- open_target(target)
    k <- min(args$k + args$without_own, if (is_index(index)) index$live_rows else target$rows)
    found <- knn_search(
      index, queries, k,
      metric = args$metric, filter = target$filter, method = args$method, recall = args$recall,
      progress = FALSE
    )
    found$idx <- found$idx + target$offset
    found$idx[which(found$idx == args$own)] <- NA
    merge_lists(lists, seq_len(nrow(queries)), found, runtime)
    infos <- c(infos, list(found$info))
  }
  list(idx = lists$idx, dist = lists$dist, infos = infos)
}

# The report of the target that did worst stands for all.
merge_infos <- function(infos) {
  info <- list(
    method = "exact", recall = 1, estimated = FALSE, itopk = 0L, width = 0L, edges = 0L,
    max_iterations = 0,
    blocks = NA_character_, persistent = FALSE, streamed = FALSE, probes = 0L, exact_rows = 0L
  )
  approximate <- Filter(function(one) one$method != "exact", infos)
  if (length(approximate) > 0) {
    info <- approximate[[which.min(counts_of(approximate, "recall"))]][names(info)]
  }
  info$streamed <- any(counts_of(infos, "streamed") > 0)
  info
}
