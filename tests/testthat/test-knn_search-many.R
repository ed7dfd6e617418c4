test_that("more queries than a grid has rows get the answers of small pieces", {
  withr::local_seed(1)
  x <- gaussian_rows(1000, 4)
  queries <- gaussian_rows(140000, 4)
  for_each_device(function(device) {
    index <- knn_index(x, degree = 12)
    truth <- index_oracle(index, x, queries)
    for (method in list("exact", cagra(itopk = 16, blocks = "single"))) {
      pieces <- search_in_pieces(index, queries, 999, k = 15, method = method)
      for (n in c(65535, 65536, 140000)) {
        nn <- knn_search(index, queries[1:n, ], k = 15, method = method)
        expect_same_graph(nn, lapply(pieces, head, n), paste(n, "queries on", device))
      }
      expect_no_faults(search_faults(nn, truth, k = 15), device)
    }
  })
})

test_that("several blocks for each of that many queries agree with one", {
  skip_without_gpu()
  withr::local_seed(1)
  index <- knn_index(gaussian_rows(1000, 4), degree = 12, device = "cuda")
  queries <- gaussian_rows(65536, 4)
  search <- function(blocks) {
    knn_search(index, queries, method = cagra(itopk = 16, blocks = blocks), device = "cuda")
  }
  expect_same_graph(search("multi"), search("single"))
})
