// What the steps of a graph build share.
#pragma once

#include "core/backend.h"
#include "cpu/dataset.h"
#include "cpu/lists.h"
#include "cpu/parallel.h"
#include "cpu/rerank.h"
#include "cpu/scorer.h"

namespace warpknn::cpu {

struct GraphState {
  GraphState(const GraphJob& job, const Kernels& kernels)
      : workers(job.workers),
        data(job, kernels),
        lists(kernels),
        answers(data, job.output),
        scorers(workers, kernels),
        rerankers(workers, data, answers) {}

  Workers& workers;
  Dataset data;
  Lists lists;  ///< one for each position
  Answers answers;
  PerWorker<Scorer> scorers;
  PerWorker<Reranker> rerankers;
};

}  // namespace warpknn::cpu
