// Included ahead of configure's probe, so that it sees MOCK_CARDS instead of the driver's devices.
#pragma once

#include <cuda_runtime.h>

#include <cstddef>
#include <cstring>

struct MockCard {
  const char* name;
  int major;
  int minor;
  std::size_t shared_default;
  std::size_t shared_opt_in;
};

constexpr MockCard kMockCards[] = {MOCK_CARDS};

inline cudaError_t mock_device_count(int* count) {
  *count = sizeof(kMockCards) / sizeof(MockCard);
  return cudaSuccess;
}

inline cudaError_t mock_device_properties(cudaDeviceProp* properties, int device) {
  const MockCard& card = kMockCards[device];
  std::strcpy(properties->name, card.name);
  properties->major = card.major;
  properties->minor = card.minor;
  properties->sharedMemPerBlock = card.shared_default;
  properties->sharedMemPerBlockOptin = card.shared_opt_in;
  return cudaSuccess;
}

// CUDA 12 defines the second name as a macro of its own.
#undef cudaGetDeviceProperties
#define cudaGetDeviceCount mock_device_count
#define cudaGetDeviceProperties mock_device_properties
