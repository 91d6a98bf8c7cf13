#pragma once

#include <algorithm>
#include <chrono>

namespace weft::detail {

/// What a team of threads has gained over one thread. Where other programs hold the cores, each
/// short kernel waits a whole time slice for its last thread, and the others spin meanwhile. So a
/// team that runs into debt rests, for twice as long each time, until it earns well again.
class TeamAccount {
 public:
  using Clock = std::chrono::steady_clock;

  bool rests_at(Clock::time_point now) const { return now < rest_until_; }

  /// `worked` is the sum of the threads' own times: what one thread would have taken.
  void book(Clock::time_point start, Clock::time_point end, Clock::duration worked) {
    balance_ = std::min(balance_ + worked - (end - start), most_credit);
    if (balance_ == most_credit) next_rest_ = first_rest;
    if (balance_ >= -most_debt) return;
    balance_ = {};
    rest_until_ = end + next_rest_;
    next_rest_ = std::min(2 * next_rest_, longest_rest);
  }

 private:
  /// Waking a thread costs less than this, and waiting out a time slice more.
  static constexpr Clock::duration most_debt = std::chrono::milliseconds(2);
  /// Enough to ride out a stall now and then.
  static constexpr Clock::duration most_credit = std::chrono::milliseconds(10);
  static constexpr Clock::duration first_rest = std::chrono::milliseconds(32);
  static constexpr Clock::duration longest_rest = std::chrono::milliseconds(1024);

  Clock::duration balance_{};
  Clock::duration next_rest_ = first_rest;
  Clock::time_point rest_until_{};
};

/// Each of the program's threads leads a team of its own.
inline thread_local constinit TeamAccount team_account;

}  // namespace weft::detail
