#pragma once

#include <cmath>
#include <iostream>
#include <string_view>

/// The largest difference between computed values and independently known ones.
class Check {
 public:
  void compare(double computed, double expected) {
    const double difference = std::abs(computed - expected);
    if (std::isnan(difference) || difference > worst_) worst_ = difference;
  }

  /// Prints the difference and returns the program's exit status.
  int report(std::string_view reference, double tolerance) const {
    std::cout << "largest difference from " << reference << ": " << worst_ << '\n';
    return worst_ <= tolerance ? 0 : 1;
  }

 private:
  double worst_ = 0;
};
