# Writes and reads the files that work on shards leaves: saved tasks, and the indexes of shards.
#
# Each is an uncompressed RDS of a list, followed by a checksum of those bytes. The list has a
# `key`, a string that says what the file was made from. `readRDS()` may crash on damaged bytes, so
# a file is checked before it is read.

checksum_bytes <- 16

# Writes the whole file or nothing. `sources` are the files that the `fields` were made from, if
# any, and decide who may read it.
write_stored <- function(fields, key, path, sources = NULL, call = caller_env()) {
  write <- function(temporary) {
    with_connection(temporary, function(to) serialize(c(list(key = key), fields), to))
    checksum <- cpp_checksum_file(enc2native(temporary), file.size(temporary))
    with_connection(temporary, function(to) writeBin(charToRaw(checksum), to), "ab")
  }
  write_atomically(path, write, call, stored_mode(path, sources))
}

# The fields, or NULL unless the file is undamaged and was written under this key.
read_stored <- function(path, key) {
  if (is_stored_whole(path)) {
    fields <- readRDS(path)
    if (identical(fields$key, key)) fields
  }
}

is_stored_whole <- function(path) {
  size <- file.size(path) - checksum_bytes
  if (dir.exists(path) || file.access(path, mode = 4) != 0 || size <= 0) {
    return(FALSE)
  }
  connection <- file(path, "rb", raw = TRUE)
  on.exit(close(connection))
  checksum <- cpp_checksum_file(enc2native(path), size)
  identical(read_at(connection, size, checksum_bytes), charToRaw(checksum))
}

# The widest permissions of a stored file. Who may read a source also depends on its group and on
# its folders, so a copy is private unless it lies beside sources that everyone may read.
stored_mode <- function(path, sources) {
  is_public <- function(source) {
    dirname(source) == dirname(path) && isTRUE((file.mode(source) & "044") == as.octmode("044"))
  }
  if (length(sources) > 0 && all(vapply(sources, is_public, logical(1)))) "644" else "600"
}
