# The R half of demo.sh. Run it from the top of the repository.

library(warpknn)
source("tools/fashion.R")

picture <- "fashion-umap.png"
fashion <- read_fashion()

print(knn_devices())
cat("\nFinding the 15 nearest neighbours of", nrow(fashion$pixels), "images\n")
nn <- knn_graph(fashion$pixels, k = 15)
print(nn)

cat("\nLaying out the graph with uwot, on the CPU\n")
set.seed(1)
layout <- uwot::umap(
  fashion$pixels,
  nn_method = nn, init = "pca", init_sdev = 10, min_dist = 0.1,
  batch = TRUE, n_sgd_threads = "auto"
)

colours <- palette.colors(nlevels(fashion$label), "Tableau 10")
png(picture, width = 1500, height = 1200, res = 150)
par(mar = c(1, 1, 3, 8), xpd = TRUE)
plot(
  layout,
  col = adjustcolor(colours, alpha.f = 0.5)[fashion$label], pch = 16, cex = 0.2, asp = 1,
  axes = FALSE, xlab = "", ylab = "", main = "UMAP of the 70,000 images of Fashion-MNIST"
)
legend("right", levels(fashion$label), col = colours, pch = 16, bty = "n", inset = -0.17)
invisible(dev.off())
cat("Wrote ", normalizePath(picture), "\n", sep = "")
