#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <vector>

#include <weft/tiled.hpp>
#ifdef WEFT_WITH_MPI
#include <weft/tiled/mpi.hpp>
#endif

#include "job.hpp"

namespace weft_sim {

#ifdef WEFT_WITH_MPI

/// Open MPI sets the first of these, and other launchers one of the others.
inline bool is_launched_by_mpi() {
  return std::getenv("OMPI_COMM_WORLD_SIZE") != nullptr || std::getenv("PMIX_RANK") != nullptr ||
         std::getenv("PMI_RANK") != nullptr;
}

/// The ranks that mpirun has started, or else this process alone, which then never starts MPI.
class Team {
 public:
  Team() {
    if (!is_launched_by_mpi()) return;
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    ranks_.emplace(MPI_COMM_WORLD);
  }
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team() {
    if (!ranks_) return;
    ranks_.reset();
    MPI_Finalize();
  }

  std::size_t rank() const { return ranks_ ? ranks_->rank() : 0; }
  std::size_t size() const { return ranks_ ? ranks_->count() : 1; }
  /// The leader alone prints results and writes files.
  bool leads() const { return rank() == 0; }

  /// If `work` throws on any rank, this throws on all.
  void together(weft::detail::FunctionRef<void()> work) {
    if (!ranks_) return work();
    ranks_->together(work);
  }

  /// Only within `together`. Ranks that disagreed would wait for each other for ever.
  void agree_on(std::uint64_t choice) {
    if (ranks_ && !ranks_->all_have(choice))
      throw weft::Error("the ranks have different arguments");
  }

  /// Only within `together`. The leader gets the other ranks' bytes, by rank, and they get nothing.
  std::vector<std::vector<std::byte>> gather(const std::vector<std::byte>& own) {
    if (!ranks_) return {};
    weft::detail::Communicator& ranks = *ranks_;
    std::vector<double> sizes(size());
    sizes[rank()] = static_cast<double>(own.size());
    agree_on(0);
    ranks.sum(sizes.data(), std::ssize(sizes));
    std::vector<std::vector<std::byte>> outgoing(size());
    std::vector<std::vector<std::byte>> incoming(size());
    if (!leads()) outgoing[0] = own;
    for (std::size_t other = 1; leads() && other < size(); ++other)
      incoming[other].resize(static_cast<std::size_t>(sizes[other]));
    ranks.exchange(outgoing, incoming);
    if (!leads()) incoming.clear();
    return incoming;
  }

  weft::Arrays run(const Job& job) const {
    return ranks_ ? weft::tiled::run(job.program, job.inputs, MPI_COMM_WORLD)
                  : job.program.run(job.inputs);
  }

 private:
  std::optional<weft::detail::Communicator> ranks_;
};

#else

struct Team {
  std::size_t rank() const { return 0; }
  std::size_t size() const { return 1; }
  bool leads() const { return true; }
  void together(weft::detail::FunctionRef<void()> work) const { work(); }
  void agree_on(std::uint64_t /*choice*/) const {}
  std::vector<std::vector<std::byte>> gather(const std::vector<std::byte>& /*own*/) const {
    return {};
  }
  weft::Arrays run(const Job& job) const { return job.program.run(job.inputs); }
};

#endif

}  // namespace weft_sim
