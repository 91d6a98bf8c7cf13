#pragma once

#include <algorithm>

#include <weft/tiled/machine/code.hpp>
#include <weft/tiled/machine/counting.hpp>

namespace weft::detail::inline WEFT_ABI::manycore {

inline double dram_cycles(const Chip& chip, double read_bytes, double written_bytes) {
  const double write_rate = chip.dram_write_bytes_per_cycle > 0 ? chip.dram_write_bytes_per_cycle
                                                                : chip.dram_bytes_per_cycle;
  return (read_bytes / chip.dram_bytes_per_cycle + written_bytes / write_rate) /
         chip.dram_efficiency;
}

/// Where DRAM joins a mesh or a torus. Without `dram_ports`, each row has a port of its own at its
/// first core. Otherwise all cores share the ports, which fill one diagonal after another, so that
/// few have a row or a column in common. A port's place does not depend on how many follow it.
class DramPorts {
 public:
  explicit DramPorts(const Chip& chip)
      : rows_(chip.grid[0]),
        columns_(chip.grid[1]),
        are_shared_(chip.dram_ports > 0),
        count_(are_shared_ ? std::min(chip.dram_ports, chip.cores()) : rows_),
        rate_(chip.dram_port_bytes_per_cycle) {}

  Index count() const { return count_; }
  bool are_shared() const { return are_shared_; }

  Core core_of(Index port) const {
    if (!are_shared_) return static_cast<Core>(port * columns_);
    const Index length = std::max(rows_, columns_);
    const Index width = std::min(rows_, columns_);
    const Index along = spread(port % length, length);
    const Index across = (along * width / length + spread(port / length, width)) % width;
    return static_cast<Core>(rows_ == length ? along * columns_ + across
                                             : across * columns_ + along);
  }

  /// For these bytes through one port, in one direction.
  double cycles(double bytes) const { return rate_ > 0 ? bytes / rate_ : 0; }
  double cycles_through_all(double read_bytes, double written_bytes) const {
    return cycles(std::max(read_bytes, written_bytes) / real(count_));
  }

 private:
  /// Orders the positions on a line so that the first few are always far apart: they take turns
  /// between its halves.
  static Index spread(Index turn, Index length) {
    if (turn == 0) return 0;
    const Index half = ceil_div(length, 2);
    return turn % 2 == 0 ? spread(turn / 2, half) : half + spread(turn / 2, length - half);
  }

  Index rows_;
  Index columns_;
  bool are_shared_;
  Index count_;
  double rate_;
};

}  // namespace weft::detail::inline WEFT_ABI::manycore
