# Every verb has the same two steps. It checks all its arguments and describes its inputs, whatever
# their kind. Then `switch(data_kind(...))` chooses the function that does the work.

# The kind of `data`, which is one of:
# * "plain": a container that `as_source()` reads, or anything unknown, which that will refuse;
# * "index": an index from `knn_index()`, held in this process;
# * "shards": data from `knn_shards()`;
# * "sharded_index": an index that was built from shards.
#
# `other` is the verb's second table, such as its queries. If that is shards, the work goes to
# workers even though `data` is plain or an index, so the kind is then "shards" too.
data_kind <- function(data, other = NULL) {
  if (inherits(data, "warpknn_sharded_index")) {
    "sharded_index"
  } else if (is.object(other) && is_shards(other)) {
    "shards"
  } else if (inherits(data, "warpknn_index")) {
    "index"
  } else if (is_shards(data)) {
    "shards"
  } else {
    "plain"
  }
}

# Describes the *reference*: the rows that are searched. Whatever its kind, the description has the
# fields `rows`, `cols` and `variables`. That of an index also has its `live_rows` and `metric`.
as_reference <- function(x, transposed, arg, call = caller_env()) {
  switch(data_kind(x),
    index = describe_index(x, call),
    sharded_index = describe_manifest(x, call),
    as_table(x, transposed, arg, call)
  )
}

# Describes queries as a table whose columns match those of `reference`, the argument `against`.
as_queries <- function(x, transposed, reference, call = caller_env(), against = "index") {
  table <- as_table(x, transposed, "queries", call, min_rows = 0, vector_is_row = TRUE)
  match_table(table, reference, call, against)
}
