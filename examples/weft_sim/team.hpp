#pragma once

#include <cstdlib>
#include <optional>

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

  /// The leader alone prints and writes files.
  bool leads() const { return !ranks_ || ranks_->rank() == 0; }

  /// If `work` throws on any rank, this throws on all.
  void together(weft::detail::FunctionRef<void()> work) {
    if (!ranks_) return work();
    ranks_->together(work);
  }

  /// Only within `together`. Ranks that disagreed would wait for each other for ever.
  void agree_on(bool choice) {
    if (ranks_ && !ranks_->all_have(choice ? 1 : 0))
      throw weft::Error("the ranks have different arguments");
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
  bool leads() const { return true; }
  void together(weft::detail::FunctionRef<void()> work) const { work(); }
  void agree_on(bool /*choice*/) const {}
  weft::Arrays run(const Job& job) const { return job.program.run(job.inputs); }
};

#endif

}  // namespace weft_sim
