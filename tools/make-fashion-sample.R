# Writes data/fashion_sample.rda. Run it from the top of the repository.

source("tools/fashion.R")

fashion <- read_fashion()
position_in_class <- ave(seq_along(fashion$label), fashion$label, FUN = seq_along)
rows <- which(position_in_class <= 200)

fashion_sample <- list(pixels = fashion$pixels[rows, ], label = fashion$label[rows])
storage.mode(fashion_sample$pixels) <- "integer"
save(fashion_sample, file = "data/fashion_sample.rda", compress = "xz")
