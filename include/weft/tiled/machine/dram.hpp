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

/// Where DRAM joins a mesh or a torus. The ports are spread evenly over the rows, and those of a
/// row evenly over its cores, from the first on.
class DramPorts {
 public:
  explicit DramPorts(const Chip& chip)
      : rows_(chip.grid[0]),
        columns_(chip.grid[1]),
        count_(chip.dram_ports > 0 ? std::min(chip.dram_ports, chip.cores()) : rows_),
        wraps_(chip.fabric == tiled::Fabric::torus),
        rate_(chip.dram_port_bytes_per_cycle) {}

  Index count() const { return count_; }

  bool is_one_per_row() const { return count_ == rows_; }

  Core core_of(Index port) const {
    if (count_ <= rows_) return static_cast<Core>(port * rows_ / count_ * columns_);
    const Index row = port % rows_;
    return static_cast<Core>(row * columns_ + port / rows_ * columns_ / count_in(row));
  }

  /// The port that serves a core.
  Index nearest(Core core) const {
    const Index row = core / columns_;
    if (count_ <= rows_) return nearest(row, rows_, count_);
    return nearest(core % columns_, columns_, count_in(row)) * rows_ + row;
  }

  /// For these bytes through one port, in one direction.
  double cycles(double bytes) const { return rate_ > 0 ? bytes / rate_ : 0; }
  double cycles_through_all(double read_bytes, double written_bytes) const {
    return cycles(std::max(read_bytes, written_bytes) / real(count_));
  }

 private:
  Index count_in(Index row) const { return count_ / rows_ + (row < count_ % rows_ ? 1 : 0); }

  /// Among `count` ports along a line of cores.
  Index nearest(Index position, Index length, Index count) const {
    const Index port = (2 * position * count + length) / (2 * length);
    return wraps_ ? port % count : std::min(port, count - 1);
  }

  Index rows_;
  Index columns_;
  Index count_;
  bool wraps_;
  double rate_;
};

}  // namespace weft::detail::inline WEFT_ABI::manycore
