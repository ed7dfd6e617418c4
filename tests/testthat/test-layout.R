test_that("a layout prints what was done, and converts to its coordinates", {
  layout <- knn_umap(knn_graph(iris[1:4], 8), dims = 3, epochs = 10)
  lines <- utils::capture.output(print(layout))
  expect_identical(lines[[1]], "<warpknn_layout> UMAP of 150 observations in 3 dimensions")
  expect_identical(lines[[2]], "Graph: k = 8, euclidean, with a recall of 1")
  expect_match(lines[[3]], "^Method: 10 epochs from a spectral start on cpu")
  expect_identical(lines[[4]], sprintf("Neighbours kept: %.3f of the nearest 7", layout$info$kept))
  expect_identical(as.matrix(layout), layout$coords)
  expect_identical(as.list(as.data.frame(layout)), lapply(asplit(layout$coords, 2), c))
  expect_identical(reloaded(layout), layout)
})

test_that("colours tell groups apart, follow numbers in order, and mark missing values", {
  colours_of <- function(values) with(colour_key(values, length(values)), palette[codes])
  for (count in c(2, 10, 11, 200)) {
    expect_length(unique(colours_of(as.character(c(seq_len(count), 1)))), count)
  }
  expect_identical(colour_key(c(TRUE, FALSE), 2)$labels, c("FALSE", "TRUE"))
  expect_identical(colour_key(c(0, 10, 5.01, Inf), 4)$codes, c(1L, 256L, 129L, 256L))
  for (values in list(c("a", NA), c(1, NA), c(NA, NaN), Sys.Date() + c(0, NA))) {
    expect_identical(colours_of(values)[[2]], missing_colour)
  }
  expect_identical(colours_of(as.difftime(c(1, 2, 10), units = "days")), colours_of(c(1, 2, 10)))
  expect_identical(as.numeric(colour_key(1e9 + 0:1, 2)$labels), 1e9 + 5:0 / 5)
})

test_that("a plot holds every row in the layout's units, as points or as an image", {
  withr::local_seed(1)
  small <- knn_umap(iris[1:4], epochs = 10)
  large <- with_field(small, "coords", 100 + gaussian_rows(most_drawn_points + 1, 2))
  line <- with_field(small, "coords", small$coords[, 1, drop = FALSE])
  withr::local_pdf(NULL)
  for (layout in list(small, large, line)) {
    rows <- nrow(layout$coords)
    for (colour in list(NULL, rep_len(letters, rows), seq_len(rows), rep(1, rows))) {
      expect_identical(expect_invisible(plot(layout, colour = colour, main = "Title")), layout)
      region <- graphics::par("usr")
      expect_true(all(t(layout$coords) > region[c(1, 3)[seq_len(ncol(layout$coords))]]))
      expect_true(all(t(layout$coords) < region[c(2, 4)[seq_len(ncol(layout$coords))]]))
    }
  }
  expect_input_error(plot(small, colour = 1:3), "150 values")
  expect_input_error(plot(small, colour = raw(150)), "150 values")
  expect_input_error(plot(small, color = iris$Species), "color")
})

test_that("a legend of many long names fits beside the rows", {
  layout <- knn_umap(iris[1:4], epochs = 10)
  for (count in c(3, 25, 60)) {
    withr::with_pdf(NULL, width = 6, height = 4, {
      colour <- paste("CD4 memory T cell", 1:150 %% count)
      plot(layout, colour = colour)
      key <- colour_key(colour, 150)
      fitted <- fit_legend(key)
      box <- draw_legend(key, fitted$columns, fitted$cex, plot = FALSE)$rect
      expect_gt(box$left, max(layout$coords[, 1]))
      expect_lte(box$h, 1.001 * diff(graphics::par("usr")[3:4]))
    })
  }
})

test_that("an image puts each row on its pixel", {
  image <- as_pixels(c(0.1, 2.9, 2.9), c(0.1, 1.9, 1.9), c("a", "b", "c"), c(0, 3, 0, 2), c(3, 2))
  expect_identical(image, rbind(c(NA, NA, "c"), c("a", NA, NA)))
})
