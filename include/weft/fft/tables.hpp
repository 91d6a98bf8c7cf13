#pragma once

#include <bit>
#include <cmath>
#include <complex>
#include <cstddef>
#include <list>
#include <memory>
#include <numbers>
#include <vector>

#include <weft/core/process_wide.hpp>
#include <weft/ops/operation.hpp>

// Roots of unity, and the bounded store of the tables that are made of them.
namespace weft::detail::inline WEFT_ISA::fourier {

/// exp(-2 pi i k / n) for any k below n, right to the last bit of a double, from two short tables.
class Roots {
 public:
  explicit Roots(Index n)
      : shift_(static_cast<int>(std::bit_width(static_cast<std::size_t>(n))) / 2) {
    const auto root = [n](Index k) {
      // Whole right angles are taken out exactly, so that they give exact zeros.
      const Index quarters = (4 * k + n / 2) / n;
      const long double angle = std::numbers::pi_v<long double> / 2 *
                                static_cast<long double>(4 * k - quarters * n) /
                                static_cast<long double>(n);
      Wide z(std::cos(angle), -std::sin(angle));
      for (Index turn = 0; turn < quarters % 4; ++turn) z = {z.imag(), -z.real()};
      return z;
    };
    for (Index k = 0; k < Index{1} << shift_; ++k) fine_.push_back(root(k));
    for (Index k = 0; k < n; k += Index{1} << shift_) coarse_.push_back(root(k));
  }

  template <class T>
  std::complex<T> at(Index k) const {
    const Wide a = coarse_[k >> shift_], b = fine_[k & ((Index{1} << shift_) - 1)];
    return {static_cast<T>(a.real() * b.real() - a.imag() * b.imag()),
            static_cast<T>(a.real() * b.imag() + a.imag() * b.real())};
  }

 private:
  using Wide = std::complex<long double>;
  int shift_;
  std::vector<Wide> fine_;
  std::vector<Wide> coarse_;
};

/// The tables that were used last, for all threads.
class KeptTables {
 public:
  static constexpr std::size_t most_tables = 64;
  static constexpr std::size_t most_bytes = std::size_t{64} << 20;

  /// A Table is made from a length, and holds a vector of `values`.
  template <class Table>
  static std::shared_ptr<const Table> get(Index length) {
    if (auto found = find(&type_key<Table>, length))
      return std::static_pointer_cast<const Table>(found);
    auto made = std::make_shared<const Table>(length);
    keep({&type_key<Table>, length, made->values.size() * sizeof(made->values[0]), made});
    return made;
  }

  static std::size_t bytes() { return ProcessWide<Kept>()->bytes; }

 private:
  struct Entry {
    const void* type;
    Index length;
    std::size_t bytes;
    std::shared_ptr<const void> table;
  };
  struct Kept {
    std::list<Entry> entries;  // The latest first.
    std::size_t bytes = 0;
  };

  static std::shared_ptr<const void> find(const void* type, Index length) {
    const ProcessWide<Kept> kept;
    std::list<Entry>& entries = kept->entries;
    for (auto entry = entries.begin(); entry != entries.end(); ++entry) {
      if (entry->type != type || entry->length != length) continue;
      entries.splice(entries.begin(), entries, entry);
      return entry->table;
    }
    return nullptr;
  }

  static void keep(const Entry& entry) {
    if (entry.bytes > most_bytes) return;
    const ProcessWide<Kept> kept;
    kept->entries.push_front(entry);
    kept->bytes += entry.bytes;
    for (; kept->bytes > most_bytes || kept->entries.size() > most_tables; kept->entries.pop_back())
      kept->bytes -= kept->entries.back().bytes;
  }
};

}  // namespace weft::detail::inline WEFT_ISA::fourier
