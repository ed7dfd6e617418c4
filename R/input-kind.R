# Every verb has the same two steps. It checks the arguments that mean the same for any data, and
# then chooses the function that does the work by `switch(data_kind(...))`.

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
