#pragma once

#include <mpi.h>

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <weft/core/error.hpp>
#include <weft/core/function_ref.hpp>
#include <weft/core/isa.hpp>

namespace weft::detail::inline WEFT_ISA {

/// Ranks that fail together. A rank that throws cannot just leave, since the others would wait for
/// its messages for ever. So all communication starts with a roll call, and the rank that has
/// failed answers the next one, wherever the others have got to.
class Communicator {
 public:
  /// Works on a copy, so that the caller's own messages cannot be mistaken for these.
  explicit Communicator(MPI_Comm ranks) {
    int started = 0;
    int ended = 0;
    check(MPI_Initialized(&started));
    check(MPI_Finalized(&ended));
    if (started == 0 || ended != 0) fail("MPI is not initialised");
    if (ranks == MPI_COMM_NULL) fail("the communicator is MPI_COMM_NULL");
    check(MPI_Comm_rank(ranks, &rank_));
    check(MPI_Comm_size(ranks, &count_));
    check(MPI_Comm_dup(ranks, &ranks_));
  }
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  ~Communicator() { MPI_Comm_free(&ranks_); }

  int rank() const { return rank_; }
  int count() const { return count_; }

  /// Calls `work`. If that throws on any rank, this throws on all, with the lowest one's message.
  void together(FunctionRef<void()> work) {
    std::optional<std::string> failure;
    try {
      work();
    } catch (const SharedFailure&) {
      throw;
    } catch (const std::exception& error) {
      failure = error.what();
    } catch (...) {
      failure = "an exception of unknown type";
    }
    roll_call(failure, true);
  }

  /// Only within `together`.
  bool all_have(std::uint64_t value) {
    roll_call({});
    std::array least{value, ~value};
    check(MPI_Allreduce(MPI_IN_PLACE, least.data(), 2, MPI_UINT64_T, MPI_MIN, ranks_));
    return least[0] == ~least[1];
  }

  /// Only after `all_have` has said that all ranks will do the same.
  template <std::floating_point T>
  void sum(T* values, Index count) {
    for (Index done = 0; done < count; done += most_per_call) {
      check(MPI_Allreduce(MPI_IN_PLACE, values + done,
                          static_cast<int>(std::min(count - done, most_per_call)),
                          std::same_as<T, float> ? MPI_FLOAT : MPI_DOUBLE, MPI_SUM, ranks_));
    }
  }

  /// Likewise, from rank 0.
  void broadcast(std::byte* bytes, Index count) {
    for (Index done = 0; done < count; done += most_per_call)
      check(MPI_Bcast(bytes + done, static_cast<int>(std::min(count - done, most_per_call)),
                      MPI_BYTE, 0, ranks_));
  }

  /// Only within `together`. Both lists have an entry of the right size for each rank.
  void exchange(std::span<const std::vector<std::byte>> outgoing,
                std::span<std::vector<std::byte>> incoming) {
    constexpr auto most_per_message = static_cast<std::size_t>(most_per_call);
    std::vector<MPI_Request> requests;
    std::size_t messages = 0;
    for (int other = 0; other < count_; ++other) {
      messages += 2 + (outgoing[other].size() + incoming[other].size()) / most_per_message;
    }
    requests.reserve(messages);  // After the roll call, nothing may throw on this rank alone.
    roll_call({});

    const auto post = [&](auto start, auto& bytes, int other) {
      for (std::size_t done = 0; done < bytes.size(); done += most_per_message) {
        const auto size = static_cast<int>(std::min(bytes.size() - done, most_per_message));
        check(
            start(bytes.data() + done, size, MPI_BYTE, other, 0, ranks_, &requests.emplace_back()));
      }
    };
    for (int other = 0; other < count_; ++other) {
      post(MPI_Irecv, incoming[other], other);
      post(MPI_Isend, outgoing[other], other);
    }
    check(MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE));
  }

 private:
  static constexpr Index most_per_call = Index{1} << 27;  // MPI counts in int, at times even bytes.

  /// One that no roll call can or need spread.
  struct SharedFailure : Error {
    using Error::Error;
  };

  /// By default MPI ends the job instead of returning an error.
  static void check(int status) {
    if (status == MPI_SUCCESS) return;
    std::array<char, MPI_MAX_ERROR_STRING> text{};
    int length = 0;
    MPI_Error_string(status, text.data(), &length);
    throw SharedFailure(join("MPI: ", text.data()));
  }

  /// A rank that `is_last` has ended its work, and will answer no other call.
  void roll_call(const std::optional<std::string>& failure, bool is_last = false) {
    std::array lowest{failure ? rank_ : count_, is_last ? rank_ : count_, is_last ? count_ : rank_};
    check(MPI_Allreduce(MPI_IN_PLACE, lowest.data(), 3, MPI_INT, MPI_MIN, ranks_));
    const auto [failed, ended, going_on] = lowest;
    if (failed == count_ && ended < count_ && going_on < count_)
      throw SharedFailure(
          join("rank ", ended, " has ended its work, but rank ", going_on, " still waits for it"));
    if (failed == count_) return;
    std::array<char, 4096> message{};
    if (failure) failure->copy(message.data(), message.size() - 1);
    check(MPI_Bcast(message.data(), static_cast<int>(message.size()), MPI_CHAR, failed, ranks_));
    throw SharedFailure(join("rank ", failed, ": ", message.data()));
  }

  MPI_Comm ranks_ = MPI_COMM_NULL;
  int rank_ = 0;
  int count_ = 1;
};

}  // namespace weft::detail::inline WEFT_ISA
