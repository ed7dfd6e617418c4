# The R half of demo.sh. Run it from the top of the repository.

library(warpknn)
source("tools/fashion.R")

picture <- "fashion-umap.png"
fashion <- read_fashion()

print(knn_devices())
cat("\nFinding the 15 nearest neighbours of", nrow(fashion$pixels), "images\n")
nn <- knn_graph(fashion$pixels, k = 15)
print(nn)

cat("\nLaying out the graph\n")
layout <- knn_umap(nn)
print(layout)

png(picture, width = 1500, height = 1200, res = 150)
par(mar = c(1, 1, 3, 1))
plot(layout, colour = fashion$label, main = "UMAP of the 70,000 images of Fashion-MNIST")
invisible(dev.off())
cat("Wrote ", normalizePath(picture), "\n", sep = "")
