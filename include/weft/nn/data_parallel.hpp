#pragma once

// Training on several machines, each with its share of every batch. It needs MPI.
#include <mpi.h>

#include <concepts>
#include <cstddef>
#include <cstring>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <weft/graph.hpp>
#include <weft/kernels/host/communicator.hpp>

namespace weft::inline WEFT_ABI {

/// The ranks of a job, as `data_parallel` shows them to one of them. Every rank must make the same
/// calls, with Arrays of the same shapes and types.
class Ranks {
 public:
  explicit Ranks(detail::Communicator& communicator) : communicator_(communicator) {}

  int rank() const { return communicator_.rank(); }
  int count() const { return communicator_.count(); }

  /// The mean of each Array over the ranks, without history. All get the same bits.
  Arrays average(const Arrays& own) const {
    for (const Array& array : own) {
      if (array.dtype() != DType::float32 && array.dtype() != DType::float64)
        detail::fail("average: it takes float32 or float64, not ", name_of(array.dtype()));
    }
    // Divided first, so that the sum stays in range.
    Arrays shares;
    for (const Array& array : own) shares.push_back(array / count());
    return exchanged("average", shares, [&](void* values, const Array& array) {
      if (array.dtype() == DType::float32)
        return communicator_.sum(static_cast<float*>(values), array.size());
      communicator_.sum(static_cast<double*>(values), array.size());
    });
  }

  /// The Arrays of rank 0, on every rank.
  Arrays broadcast(const Arrays& own) const {
    return exchanged("broadcast", own, [&](void* values, const Array& array) {
      communicator_.broadcast(static_cast<std::byte*>(values), bytes_in(array));
    });
  }

 private:
  static Index bytes_in(const Array& array) {
    return array.size() * detail::info_of(array.dtype()).size;
  }

  /// Copies of the Arrays, which `exchange` overwrites. All that may fail on one rank comes first.
  Arrays exchanged(std::string_view operation, const Arrays& own,
                   detail::FunctionRef<void(void*, const Array&)> exchange) const {
    namespace graph = detail::graph;
    if (graph::trace_depth > 0)
      detail::fail(operation, ": it communicates, so it runs outside compiled functions");
    std::string signature(operation);
    std::vector<void*> addresses;
    Arrays copies;
    for (const Array& array : eval(own)) {
      signature += detail::join(name_of(array.dtype()), array.shape());
      const detail::Storage storage(bytes_in(array));
      if (array.size() > 0)
        std::memcpy(storage.memory(), graph::Handle::node(array)->data()->address,
                    static_cast<std::size_t>(bytes_in(array)));
      addresses.push_back(storage.memory());
      copies.push_back(graph::Handle::array(graph::make_leaf(
          array.dtype(), {storage.memory(), detail::row_major(array.shape()), storage, {}})));
    }
    if (!communicator_.all_have(std::hash<std::string>{}(signature)))
      detail::fail(operation,
                   ": the ranks differ in their calls, or in the shapes or types of their Arrays");
    for (std::size_t k = 0; k < copies.size(); ++k) exchange(addresses[k], copies[k]);
    return copies;
  }

  detail::Communicator& communicator_;
};

/// Calls `work(ranks)` on each rank. If that throws on any, this throws on all, with that rank's
/// number and message. MPI must have been initialised.
template <std::invocable<const Ranks&> Work>
void data_parallel(MPI_Comm group, Work&& work) {
  detail::Communicator communicator(group);
  communicator.together([&] { std::forward<Work>(work)(Ranks(communicator)); });
}

}  // namespace weft::inline WEFT_ABI
