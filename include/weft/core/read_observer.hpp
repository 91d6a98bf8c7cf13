#pragma once

#include <weft/core/layout.hpp>
#include <weft/core/storage.hpp>

namespace weft::detail {

/// Set while a compiled function is traced. It is told of the tensors that typed statements and
/// copies use, since what they compute becomes a constant that holds only while those are
/// unchanged.
using ReadObserver = void (*)(const void* data, const Layout& layout, Index element_bytes,
                              const Lease& lease);
inline thread_local constinit ReadObserver read_observer = nullptr;

}  // namespace weft::detail
