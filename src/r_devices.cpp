// Tells R what hardware there is: the GPUs, for knn_devices(), and the CPU's SIMD levels.
#include <Rcpp/Lightest>

#include <string>
#include <vector>

#include "backends.h"
#include "glue/errors.h"

namespace {

namespace cuda = warpknn::cuda;
using Rcpp::Named;
using warpknn::r::value_or_failure;

/// One field of every record.
template <class Record, class Field>
std::vector<Field> column(const std::vector<Record>& records, Field Record::*field) {
  std::vector<Field> values;
  for (const Record& record : records) values.push_back(record.*field);
  return values;
}

const char* status_name(cuda::Status status) {
  switch (status) {
    case cuda::Status::available:
      return "available";
    case cuda::Status::not_built:
      return "not built";
    case cuda::Status::no_driver:
      return "no driver";
    case cuda::Status::no_device:
      return "no device";
    case cuda::Status::forked:
      return "forked";
    case cuda::Status::failed:
      break;
  }
  return "failed";
}

}  // namespace

// [[Rcpp::export(rng = false)]]
Rcpp::RObject cpp_inventory() {
  return value_or_failure([] {
    using Info = cuda::DeviceInfo;
    const cuda::Inventory inventory = cuda::inventory();
    const cuda::Runtime runtime = cuda::runtime();
    const std::vector<Info>& devices = inventory.devices;
    return Rcpp::List::create(Named("status") = status_name(inventory.status),
                              Named("reason") = inventory.reason, Named("runtime") = runtime.name,
                              Named("runtime_version") = runtime.version,
                              Named("name") = column(devices, &Info::name),
                              Named("major") = column(devices, &Info::major),
                              Named("minor") = column(devices, &Info::minor),
                              Named("memory") = column(devices, &Info::memory),
                              Named("shared_default") = column(devices, &Info::shared_default),
                              Named("shared_opt_in") = column(devices, &Info::shared_opt_in));
  });
}

// The benchmarks record the widest level beside their timings.
// [[Rcpp::export(rng = false)]]
std::vector<std::string> cpp_simd_levels() { return warpknn::cpu::simd_levels(); }
