# t-SNE's joint probabilities by their definition, in a sparse matrix that sums to 1.
joint_oracle <- function(nn, perplexity) {
  testthat::skip_if_not_installed("Matrix")
  others <- knn_trim(nn, floor(3 * perplexity), self = FALSE)
  squares <- (others$dist / others$dist[, ncol(others$dist)])^2
  gaps <- squares - squares[, 1]
  log_rate <- numeric(nrow(gaps))
  for (step in 2^(4:-32)) {
    exponents <- exp(log_rate) * gaps
    weights <- exp(-exponents)
    total <- rowSums(weights)
    row_entropy <- log(total) + rowSums(weights * exponents) / total
    log_rate <- log_rate + step * sign(row_entropy - log(perplexity))
  }
  rows <- nrow(gaps)
  shares <- c(weights / total) / (2 * rows)
  p <- Matrix::sparseMatrix(c(row(gaps)), c(others$idx), x = shares, dims = c(rows, rows))
  Matrix::drop0(p + Matrix::t(p))
}

entropy <- function(p) {
  -sum(p[p > 0] * log(p[p > 0]))
}

# The KL divergence of `coords` from `p`, and a quarter of its gradient with `p` exaggerated. The
# `residual` is the norm of that as a share of the norm of its repulsion.
tsne_oracle <- function(p, coords, exaggeration = 1) {
  coords <- unname(coords)
  places <- t(coords)
  sums <- apply(places, 2, function(place) {
    differences <- place - places
    similarity <- 1 / (1 + colSums(differences^2))
    c(sum(similarity) - 1, differences %*% similarity^2)
  })
  total <- sum(sums[1, ])
  repulsion <- t(sums[-1, , drop = FALSE]) / total
  edges <- Matrix::mat2triplet(p)
  differences <- coords[edges$i, , drop = FALSE] - coords[edges$j, , drop = FALSE]
  similarity <- 1 / (1 + rowSums(differences^2))
  gradient <- exaggeration * unname(rowsum(edges$x * similarity * differences, edges$i)) - repulsion
  list(
    gradient = gradient,
    residual = norm(gradient, "F") / norm(repulsion, "F"),
    kl = sum(edges$x * log(edges$x * total / similarity))
  )
}

# The same from the package, whose first step is 1.2 times the gradient times n times the rate. A
# huge rate makes the rounding of the places negligible. The repulsion is the one, exact or
# `on_grid`, that a fit takes for this `residual`.
tsne_gradient <- function(graph, coords, exaggeration, residual, on_grid = FALSE) {
  rate <- 2^30
  weights <- rate * c(exaggeration, 1)
  repulsion <- list(residual = residual, on_grid = on_grid)
  moved <- call_hook("tsne_step", graph, coords, weights, repulsion, hook_runtime())
  list(gradient = (unname(coords) - moved$coords) / (1.2 * rate * nrow(coords)), kl = moved$kl)
}

# The `residual` that a fit would measure.
tsne_residual <- function(graph, coords, exaggeration) {
  repulsion <- list(residual = 1, on_grid = FALSE)
  call_hook("tsne_step", graph, coords, c(1, 1 / exaggeration), repulsion, hook_runtime())$residual
}

round_to_single <- function(x) {
  x[] <- readBin(writeBin(c(x), raw(), size = 4), "double", length(x), size = 4)
  x
}

gradient_error <- function(found, expected) {
  norm(found$gradient - expected$gradient, "F") / norm(expected$gradient, "F")
}

# The same error as a share of the repulsion, which does not vanish at rest.
force_error <- function(found, expected) {
  gradient_error(found, expected) * expected$residual
}
