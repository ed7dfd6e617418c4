# Times the exact cosine graph of TF-IDF rows, for three numbers of them. The texts are the
# paragraphs of GCIDE and the glosses of WordNet, with their common words kept.
#
#   Rscript bench/tfidf.R DATA DEVICE

library(Matrix)
bench <- new.env()
sys.source("bench/sets.R", bench)

args <- commandArgs(trailingOnly = TRUE)

read_texts <- function() {
  lines <- readLines("/usr/share/dictd/gcide.dict.dz", warn = FALSE)
  lines <- iconv(lines, "latin1", "ASCII", sub = " ")
  senses <- unlist(lapply(Sys.glob("/usr/share/wordnet/data.*"), readLines))
  c(
    vapply(split(lines, cumsum(lines == "")), paste, "", collapse = " "),
    sub(".*\\| ", "", grep("| ", senses, fixed = TRUE, value = TRUE))
  )
}

# The counts of words of two letters or more, in the distinct texts that have five, in random order.
count_words <- function(texts) {
  words <- lapply(strsplit(tolower(texts), "[^a-z]+"), function(text) text[nchar(text) > 1])
  set.seed(1)
  words <- sample(unique(words[lengths(words) >= 5]))
  all <- unlist(words)
  sparseMatrix(rep(seq_along(words), lengths(words)), match(all, unique(all)), x = 1)
}

path <- file.path(args[[1]], "word-counts.rds")
if (!file.exists(path)) saveRDS(count_words(read_texts()), path)
counts <- readRDS(path)
x <- counts %*% Diagonal(x = log(nrow(counts) / diff(counts@p)))

for (rows in c(20000, 80000, 320000)) {
  some <- x[seq_len(rows), ]
  graph <- function() warpknn::knn_graph(some, metric = "cosine", device = args[[2]])
  cat(sprintf("%d rows: %s\n", rows, bench$format_runs(bench$time_runs(graph, 1))))
}
