# The rows of a Seurat object that `find_neighbors()` searches.

check_component <- function(name, present, kind, call) {
  if (!is_string(name) || !name %in% present) {
    stop_input(
      c(
        "{.arg {kind}} must name one of the {kind}s of {.arg object}, not {describe(name)}.",
        i = if (length(present) > 0) "It has {.val {present}}." else "Run {.fn RunPCA} first."
      ),
      call
    )
  }
}

# An input is the `data` to search, with a cell a row, the `assay` and `reduction` it is from, and
# its `description` for errors.
reduction_input <- function(object, reduction, dims, call = caller_env()) {
  check_component(reduction, names(object@reductions), "reduction", call)
  data <- SeuratObject::Embeddings(object@reductions[[reduction]])
  if (!is.numeric(dims) || length(dims) == 0) {
    stop_must_be(dims, "the numbers of dimensions, such as `1:30`", "dims", call)
  }
  wrong <- dims[!dims %in% seq_len(ncol(data))]
  if (length(wrong) > 0) {
    stop_input(
      "{.arg dims} must be among the {ncol(data)} dimensions of {.val {reduction}}, and
       {wrong[[1]]} is not.",
      call
    )
  }
  if (!identical(as.integer(dims), seq_len(ncol(data)))) {
    data <- data[, dims, drop = FALSE]
  }
  assay <- SeuratObject::DefaultAssay(object@reductions[[reduction]])
  description <- sprintf('reduction "%s", with cells as rows and `dims` as columns', reduction)
  list(data = data, assay = assay, reduction = reduction, description = description)
}

feature_input <- function(object, assay, features, call = caller_env()) {
  assay <- assay %||% SeuratObject::DefaultAssay(object)
  check_component(assay, names(object@assays), "assay", call)
  # By position: the argument is `slot` in SeuratObject 4 and `layer` in 5.
  data <- SeuratObject::GetAssayData(object@assays[[assay]], "data")
  if (nrow(data) == 0) {
    stop_input("Assay {.val {assay}} has no normalised data. Run {.fn NormalizeData} first.", call)
  }
  features <- as.character(features %||% SeuratObject::VariableFeatures(object@assays[[assay]]))
  absent <- cli::cli_vec(setdiff(features, rownames(data)), list("vec-trunc" = 5))
  if (length(features) == 0 || length(absent) > 0) {
    stop_input(
      c(
        "{.arg features} must name some features of assay {.val {assay}}.",
        x = if (length(absent) > 0) "Absent: {.val {absent}}.",
        i = if (length(absent) == 0) "Name them, or run {.fn FindVariableFeatures} first."
      ),
      call
    )
  }
  description <- sprintf('assay "%s", with cells as rows and `features` as columns', assay)
  list(data = Matrix::t(data[features, , drop = FALSE]), assay = assay, description = description)
}

# A row of zeros stays as it is, as in Seurat.
unit_rows <- function(x) {
  lengths <- sqrt(Matrix::rowSums(x^2))
  x / replace(lengths, lengths == 0, 1)
}
