// The glue of knn_devices(), and of the tests' view of the back ends.
#include <Rcpp/Lightest>

#include <string>
#include <vector>

#include "backends.h"
#include "glue/errors.h"
#include "glue/settings.h"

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

cuda::Settings cuda_settings(const Rcpp::List& device) {
  return warpknn::r::as_device_request(device).cuda;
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

// [[Rcpp::export(rng = false)]]
std::vector<std::string> cpp_simd_levels() { return warpknn::cpu::simd_levels(); }

// [[Rcpp::export(rng = false)]]
Rcpp::RObject cpp_launch_records() {
  return value_or_failure([] {
    using Record = cuda::LaunchRecord;
    const std::vector<Record> records = cuda::launch_records();
    return Rcpp::List::create(Named("kernel") = column(records, &Record::kernel),
                              Named("device") = column(records, &Record::device),
                              Named("granted") = column(records, &Record::granted),
                              Named("launched") = column(records, &Record::launched));
  });
}

// [[Rcpp::export(rng = false)]]
Rcpp::RObject cpp_run_twin(const Rcpp::List& device, int twin, int shared_bytes) {
  return value_or_failure(
      [&] { return cuda::run_twin(cuda_settings(device), twin, shared_bytes); });
}

// [[Rcpp::export(rng = false)]]
Rcpp::RObject cpp_accumulation_error(const Rcpp::List& device, const std::vector<double>& x,
                                     const std::vector<double>& y) {
  return value_or_failure([&] { return cuda::accumulation_error(cuda_settings(device), x, y); });
}

// [[Rcpp::export(rng = false)]]
double cpp_persistent_launches() { return static_cast<double>(cuda::persistent_launches()); }

// [[Rcpp::export(rng = false)]]
double cpp_fail_allocations(std::size_t after, std::size_t count) {
  return static_cast<double>(cuda::fail_allocations({after, count}));
}

// [[Rcpp::export(rng = false)]]
Rcpp::RObject cpp_time_launches(const Rcpp::List& device) {
  return value_or_failure([&] {
    const cuda::LaunchTimes times = cuda::time_launches(cuda_settings(device));
    return Rcpp::NumericVector::create(Named("plain") = times.plain,
                                       Named("launcher") = times.launcher);
  });
}

// [[Rcpp::export(rng = false)]]
Rcpp::RObject cpp_bytes_in_use(const Rcpp::List& device) {
  return value_or_failure([&] { return cuda::bytes_in_use(cuda_settings(device)); });
}
