#pragma once

#include <cstdint>

#include <dlpack/dlpack.h>

// Debian 12's header is older than DLPack 1.0, which added this struct.
#ifndef DLPACK_MAJOR_VERSION
struct DLManagedTensorVersioned {
  struct {
    std::uint32_t major;
    std::uint32_t minor;
  } version;
  void* manager_ctx;
  void (*deleter)(DLManagedTensorVersioned*);
  std::uint64_t flags;
  DLTensor dl_tensor;
};
#endif
