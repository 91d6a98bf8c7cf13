#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <initializer_list>
#include <span>
#include <string>

// What main.cpp offers the groups of rows. Any of them can be linked with it.
namespace lines {

using Clock = std::chrono::steady_clock;
using Duration = std::chrono::duration<double, std::micro>;

/// Of one call, and zero for a side that did not run.
struct Times {
  Duration weft{};
  Duration eigen{};
};

struct Row {
  const char* name;
  Times (*run)();
};

/// Adds its rows to the program.
struct Group {
  Group(const char* name, std::initializer_list<Row> rows);
};

/// Makes that many calls, and returns the time that they took.
using Batch = std::function<Duration(long calls)>;

/// The best of many short batches, which the sides take in turns.
Times race(const Batch& weft, const Batch& eigen = {});

/// Whether a row is to save its inputs and outputs instead of being timed.
bool is_saving();

/// `type` is NumPy's code, such as f4.
void save_array(const std::string& name, const std::string& type,
                std::span<const std::ptrdiff_t> shape, std::span<const std::byte> bytes);

}  // namespace lines
