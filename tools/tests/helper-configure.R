repository <- normalizePath("../..")

# The toolkit that configure would find, or a skip.
real_nvcc <- function() {
  found <- Sys.which(c(
    Sys.getenv("NVCC"), file.path(Sys.getenv("CUDA_HOME", "/usr/local/cuda"), "bin", "nvcc"), "nvcc"
  ))
  testthat::skip_if_not(any(nzchar(found)), "no CUDA toolkit")
  found[nzchar(found)][[1]]
}

# A folder of links to every program on PATH but nvcc, which may share /usr/bin with the rest.
path_without_nvcc <- local({
  programs <- list.files(strsplit(Sys.getenv("PATH"), ":")[[1]], full.names = TRUE)
  programs <- programs[!duplicated(basename(programs)) & basename(programs) != "nvcc"]
  folder <- tempfile("path")
  dir.create(folder)
  file.symlink(programs, folder)
  folder
})

write_script <- function(path, lines) {
  dir.create(dirname(path), recursive = TRUE, showWarnings = FALSE)
  writeLines(c("#!/bin/sh", lines), path)
  Sys.chmod(path, "755")
  path
}

# The real nvcc, except that it compiles a source only once with the same flags, and afterwards
# copies the object. Most runs of configure compile the same probes, which take a second each.
objects_made <- tempfile("objects")
dir.create(objects_made)
caching_nvcc <- function() {
  write_script(tempfile("nvcc"), c(
    paste0(c("nvcc=", "made="), shQuote(c(real_nvcc(), objects_made))),
    r"{
      case "$*" in *" -c "*/probe.cu" -o "*) ;; *) exec "$nvcc" "$@" ;; esac
      for object; do :; done
      key=$(echo "$*" | sed 's/ -c .*//' | cat - "${object%.o}.cu" | md5sum | cut -c 1-32)
      [ -f "$made/$key" ] && exec cp "$made/$key" "$object"
      "$nvcc" "$@" && cp "$object" "$made/$key"
    }"
  ))
}

# The path of an nvcc that lists only `archs`, runs the shell lines `before`, and hands over to the
# real one. It is bin/nvcc in a folder that holds nothing else of a toolkit.
mock_nvcc <- function(archs = c(75, 90), before = NULL) {
  archs <- paste(archs, collapse = " ")
  write_script(file.path(tempfile("cuda home"), "bin", "nvcc"), c(
    paste('[ "$1" = --list-gpu-arch ] && exec printf "compute_%s\\n"', archs),
    before,
    paste("exec", shQuote(caching_nvcc()), '"$@"')
  ))
}

# Shell lines for mock_nvcc() that fail, saying `message`, if an argument contains `text`.
rejecting <- function(text, message) {
  sprintf('case "$*" in *%s*) echo %s >&2; exit 1 ;; esac', text, shQuote(message))
}

# Shell lines for mock_nvcc() under which programs see the GPUs in `...`, each made by card().
showing <- function(...) {
  cards <- paste(..., sep = ", ")
  header <- file.path(repository, "tools", "tests", "mock-devices.cuh")
  list_file <- tempfile(fileext = ".h")
  writeLines(paste("#define MOCK_CARDS", cards), list_file)
  sprintf('set -- -include %s -include %s "$@"', shQuote(list_file), shQuote(header))
}

card <- function(name, major, minor, opt_in) {
  sprintf('{"%s", %d, %d, 49152, %d}', name, major, minor, opt_in)
}

# A folder with as much of RAFT as the probe uses, laid out as conda or pip would.
mock_raft <- function(layout, minor = 10) {
  home <- tempfile("raft home")
  place <- function(package, path) {
    if (layout == "pip") path <- file.path(package, sub("^lib/", "lib64/", path))
    path <- file.path(home, path)
    dir.create(dirname(path), recursive = TRUE, showWarnings = FALSE)
    path
  }
  writeLines(
    paste0("#define RAFT_VERSION_", c("MAJOR ", "MINOR "), c(26, minor)),
    place("libraft", "include/raft/version_config.hpp")
  )
  file.create(place("libraft", "include/raft/core/resources.hpp"))
  header <- place("librmm", "include/rmm/cuda_stream.hpp")
  writeLines("namespace rmm { struct cuda_stream { cuda_stream(); }; }", header)
  source <- tempfile(fileext = ".cpp")
  writeLines("rmm::cuda_stream::cuda_stream() {}", source)
  logger <- place("rapids_logger", "lib/librapids_logger.so")
  for (path in c(place("librmm", "lib/librmm.so"), logger)) {
    soname <- paste0("-Wl,-soname,", basename(path))
    processx::run("c++", c("-shared", "-fPIC", soname, "-include", header, source, "-o", path))
  }
  home
}

# Runs configure over a miniature src/, on a machine that has no GPU and no toolkit but what the
# environment variables in `...` name. `default_home` stands in for /usr/local/cuda.
configure <- function(..., default_home = "/nonexistent", script = "configure") {
  dir <- tempfile("package")
  dir.create(file.path(dir, "src", "cuda", "runtime"), recursive = TRUE)
  file.copy(file.path(repository, c("configure.win", "cleanup")), dir)
  file.copy(file.path(repository, "src", "Makevars.in"), file.path(dir, "src"))
  file.copy(file.path(repository, "inst"), dir, recursive = TRUE)
  sources <- c("glue.cpp", "seam.h", "cuda/absent.cpp", "cuda/tuning.cuh", "cuda/runtime/stream.cu")
  providers <- sprintf("cuda/runtime/provider_%s.cu", c("raft", "toolkit"))
  file.create(file.path(dir, "src", c(sources, providers)))
  lines <- readLines(file.path(repository, "configure"))
  lines <- sub("^(default_cuda_home=).*", paste0("\\1", shQuote(default_home)), lines)
  writeLines(lines, file.path(dir, "configure"))

  env <- c(..., PATH = path_without_nvcc, R_HOME = R.home(), CUDA_VISIBLE_DEVICES = "")
  run <- processx::run(
    "sh", script,
    wd = dir, env = env[!duplicated(names(env))], error_on_status = FALSE, stderr_to_stdout = TRUE
  )
  list(status = run$status, output = run$stdout, dir = dir)
}

# Runs it again in the `dir` of a run, without CUDA.
configure_again <- function(dir, script = "configure") {
  env <- c(WARPKNN_CUDA = "no", PATH = path_without_nvcc, R_HOME = R.home())
  processx::run("sh", script, wd = dir, env = env)
}

makevars <- function(run, name) {
  lines <- readLines(file.path(run$dir, "src", "Makevars"))
  value <- sub("^[^=]*=", "", lines[startsWith(lines, paste(name, "="))])
  scan(text = value, what = "", quiet = TRUE)
}

# The sources that each object is compiled from.
unit_sources <- function(run) {
  objects <- makevars(run, "OBJECTS")
  files <- Sys.glob(file.path(run$dir, "src", sub("o$", "c*", objects)))
  lapply(files, function(file) sub('#include "[.][.]/(.*)"', "\\1", readLines(file)))
}

# What nvcc is told to emit: sm_* is machine code, compute_* is PTX.
targets <- function(run) {
  sub(".*,code=", "", grep("^arch=", makevars(run, "CUDA_COMPILE"), value = TRUE))
}

compression_flag <- "-Wl,--compress-debug-sections=zlib"

expect_cpu_build <- function(run, reason) {
  testthat::expect_equal(run$status, 0)
  testthat::expect_match(run$output, paste0("building for the CPU only: .*", reason))
  testthat::expect_setequal(unlist(unit_sources(run)), c("glue.cpp", "cuda/absent.cpp"))
  testthat::expect_equal(setdiff(makevars(run, "PKG_LIBS"), compression_flag), "-pthread")
}

expect_gpu_build <- function(run, provider = "toolkit") {
  testthat::expect_equal(run$status, 0)
  runtime <- sprintf("cuda/runtime/%s.cu", c("stream", paste0("provider_", provider)))
  testthat::expect_setequal(unlist(unit_sources(run)), c("glue.cpp", runtime))
  testthat::expect_equal(any(grepl("librmm", makevars(run, "PKG_LIBS"))), provider == "raft")
}

expect_refusal <- function(run, message) {
  testthat::expect_equal(run$status, 1)
  testthat::expect_match(run$output, paste0("error: .*", message))
  testthat::expect_false(file.exists(file.path(run$dir, "src", "Makevars")))
}
