/* The C interface of warpknn, for other R packages. See ?warpknn_api.
 *
 * Add warpknn to LinkingTo and to Imports, import something from it, and call warpknn_get_api() on
 * R's thread. Later versions only append to the table of functions, and change no other struct.
 */
#ifndef WARPKNN_API_H
#define WARPKNN_API_H

#include <R_ext/Rdynload.h>
#include <Rinternals.h>
#include <stddef.h>
#include <stdint.h>

#define WARPKNN_API_VERSION 1

/* The classes of warpknn's R errors. */
typedef enum {
  WARPKNN_OK = 0,
  WARPKNN_ERROR_INPUT,
  WARPKNN_ERROR_DEVICE,
  WARPKNN_ERROR_MEMORY,
  WARPKNN_ERROR_FORMAT,
  WARPKNN_ERROR_OTHER
} warpknn_status;

typedef enum { WARPKNN_EUCLIDEAN = 0, WARPKNN_COSINE, WARPKNN_CORRELATION } warpknn_metric;

/* APPROXIMATE is NN-descent for a graph, and CAGRA for a search. */
typedef enum { WARPKNN_AUTO = 0, WARPKNN_EXACT, WARPKNN_APPROXIMATE } warpknn_method;

typedef enum { WARPKNN_ANY_DEVICE = 0, WARPKNN_CPU, WARPKNN_CUDA } warpknn_device_kind;

typedef struct {
  warpknn_device_kind kind;
  int number;          /* of the GPU, from 0 */
  size_t memory_limit; /* as options(warpknn.gpu_memory), which is not read; 0 for none */
} warpknn_device;

/* One observation a row. Column-major as in R, unless by_row is set. */
typedef struct {
  const double* values;
  size_t rows;
  size_t cols;
  int by_row;
} warpknn_matrix;

/* The caller sets the first three: two column-major arrays with k columns and a row for each
 * observation. Indices count from 1. A recall below the target is not an error. */
typedef struct {
  int* idx;
  double* dist;
  size_t k;
  double recall;
} warpknn_result;

/* In both sets of options, zero is the default for every field. A call uses `threads` threads of
 * its own, or only the caller's. `recall` defaults to 0.99. */
typedef struct {
  warpknn_metric metric;
  warpknn_method method;
  double recall;
  int without_self;
  int64_t seed;
  warpknn_device device;
  unsigned threads;
} warpknn_graph_options;

/* The fields from itopk to persistent are those of cagra(), and need WARPKNN_APPROXIMATE. */
typedef struct {
  warpknn_method method;
  double recall;
  unsigned itopk;
  unsigned width;
  unsigned max_iterations;
  int persistent;
  unsigned threads;
} warpknn_search_options;

typedef struct warpknn_index warpknn_index;

/* No function raises an R error, throws or can be interrupted. */
typedef struct {
  int version;

  /* The cause of this thread's latest failure. Valid until its next call. */
  const char* (*last_error)(void);

  /* On any thread. */
  warpknn_status (*graph)(warpknn_matrix data, const warpknn_graph_options* options,
                          warpknn_result* result);

  /* On R's thread. Loads a result of knn_index(), and keeps it alive until it is closed. */
  warpknn_status (*open_index)(SEXP index, warpknn_device device, unsigned threads,
                               warpknn_index** opened);

  /* On any number of threads at once. Columns are matched by position. */
  warpknn_status (*search)(const warpknn_index* index, warpknn_matrix queries,
                           const warpknn_search_options* options, warpknn_result* result);

  /* On R's thread, once no search of the index is running. NULL is allowed. */
  void (*close_index)(warpknn_index* index);
} warpknn_api;

/* On R's thread. Raises an R error if the installed warpknn is older than this header. */
static inline const warpknn_api* warpknn_get_api(void) {
  typedef const warpknn_api* (*getter)(void);
  const warpknn_api* api = ((getter)(void (*)(void))R_GetCCallable("warpknn", "api"))();
  if (api->version < WARPKNN_API_VERSION) Rf_error("This package needs a newer warpknn.");
  return api;
}

#endif
