#include "glue/cache.h"

#include <unordered_map>
#include <utility>

namespace warpknn::r::cache {
namespace {

struct Loaded {
  /// What the searcher points into. Declared first, so that it is destroyed last.
  Rcpp::List fields;
  DeviceRequest request;
  std::unique_ptr<Searcher> searcher;
};

bool is_cpu(const std::string& device) { return device == "cpu"; }

struct Slots {
  std::shared_ptr<Loaded> cpu;
  std::shared_ptr<Loaded> gpu;

  std::shared_ptr<Loaded>& of(const std::string& device) { return is_cpu(device) ? cpu : gpu; }
};

struct Registry {
  std::unordered_map<SEXP, Slots> slots;
  std::size_t kept = 0;
  /// How many values have been loaded since the cache last forced a garbage collection.
  std::size_t uncollected = 0;
};

/// Never destroyed: static destructors run when R and the GPU's driver may be gone.
Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

void forget(SEXP token) { registry().slots.erase(token); }

/// The reference that is returned stays valid for as long as the token lives.
Slots& slots_of(SEXP token) {
  if (registry().slots.count(token) == 0) {
    Rcpp::unwindProtect([&] {
      R_RegisterCFinalizerEx(token, forget, TRUE);
      return R_NilValue;
    });
  }
  return registry().slots[token];
}

/// R does not count the memory of loaded copies, so it may put off collecting unreachable tokens
/// while their copies pile up. This forces a collection once enough has been loaded.
void collect_if_due() {
  constexpr std::size_t kMostUncollected = std::size_t{1} << 25;
  if (registry().uncollected < kMostUncollected) return;
  registry().uncollected = 0;
  Rcpp::unwindProtect([] {
    R_gc();
    return R_NilValue;
  });
}

bool serves(const Loaded& loaded, const std::string& device, const DeviceRequest& request) {
  // An index that did not fit its device when it was last loaded may fit by now.
  if (loaded.searcher->device() != device || !loaded.searcher->is_loaded()) return false;
  if (is_cpu(device)) {
    return loaded.request.cpu.memory_limit == request.cpu.memory_limit &&
           loaded.request.cpu.simd_level == request.cpu.simd_level &&
           loaded.request.cpu.scans_only == request.cpu.scans_only;
  }
  return loaded.request.cuda.memory_limit == request.cuda.memory_limit &&
         loaded.request.cuda.shared_limit == request.cuda.shared_limit &&
         loaded.request.cuda.portable == request.cuda.portable;
}

}  // namespace

std::shared_ptr<const Searcher> load(const IndexList& index, const DeviceRequest& request,
                                     Workers& workers) {
  // Opening comes first even if the index is loaded: it keeps a forked child off the GPU.
  const auto backend = open_backend(request, index.shape(), index.shape().rows);
  const std::string device = backend->name();
  std::shared_ptr<Loaded>& slot = slots_of(index.token()).of(device);
  if (!slot || !index.has_fields(slot->fields) || !serves(*slot, device, request)) {
    workers.progress().enter("validating");
    const Index valid = index.validated(workers);
    // The device may not have room for both copies.
    slot.reset();
    collect_if_due();
    keep(index, request, std::make_unique<Searcher>(*backend, valid, workers));
  }
  return {slot, slot->searcher.get()};
}

void keep(const IndexList& index, const DeviceRequest& request,
          std::unique_ptr<Searcher> searcher) {
  std::shared_ptr<Loaded>& slot = slots_of(index.token()).of(searcher->device());
  slot = std::make_shared<Loaded>(Loaded{index.pin(), request, std::move(searcher)});
  ++registry().kept;
  registry().uncollected += index.shape().rows * index.shape().cols;
}

std::vector<std::string> devices(const IndexList& index) {
  const Slots& slots = slots_of(index.token());
  std::vector<std::string> names;
  for (const auto& loaded : {slots.cpu, slots.gpu}) {
    if (loaded && index.has_fields(loaded->fields)) names.push_back(loaded->searcher->device());
  }
  return names;
}

void release(const IndexList& index) { slots_of(index.token()) = {}; }

void release_gpus() {
  for (auto& entry : registry().slots) entry.second.gpu.reset();
}

Counts counts() {
  Counts total{0, registry().kept};
  for (const auto& entry : registry().slots) {
    total.held += (entry.second.cpu ? 1 : 0) + (entry.second.gpu ? 1 : 0);
  }
  return total;
}

}  // namespace warpknn::r::cache
