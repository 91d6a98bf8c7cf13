#pragma once

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <weft/core/linkage.hpp>
#include <weft/tiled/labels.hpp>
#include <weft/tiled/machine/machine.hpp>

namespace weft {
namespace detail::inline WEFT_ABI::manycore {
struct ProgramAccess;
}  // namespace detail::inline WEFT_ABI::manycore

namespace tiled::inline WEFT_ABI {

/// One program for each core of a chip. It never changes, and copies are cheap.
class Program {
 public:
  const Chip& chip() const { return state_->code.chip; }
  const Results& results() const { return state_->results; }

  /// Simulates the cores on real values, and returns the outputs.
  Arrays run(const Arrays& inputs = {}) const {
    return detail::manycore::simulate(state_->code, inputs);
  }

 private:
  friend detail::manycore::ProgramAccess;

  struct State {
    detail::manycore::Code code;
    Results results;
  };
  explicit Program(State state) : state_(std::make_shared<const State>(std::move(state))) {}

  std::shared_ptr<const State> state_;
};

/// A value that is given to each run.
struct Input {
  std::string name;
  DType dtype;
  Dims shape;
};

struct Options {
  /// Gives up `run`, which keeps the programs of large shapes small. The results are the same,
  /// except that one step of a long scan stands for most of them.
  bool timing_only = false;
  /// Counts floating-point elements as 1, 2, 4 or 8 bytes, and implies timing_only unless that is
  /// their real size. At 1 or 2, products can run on the matrix unit. 0 keeps the declared sizes.
  Index element_bytes = 0;
  /// For reports and errors.
  std::vector<std::string> output_names = {};
  /// For reports. It is read once the function has been traced, which may add to it.
  const Labels* labels = nullptr;
};

/// Compiles all that evaluating `outputs` would compute. The Arrays that already have values
/// start in DRAM, and the outputs end there.
WEFT_COMPILED Program compile(const Arrays& outputs, const Chip& chip, const Options& options = {});

/// Traces `function` once and compiles it. What does not depend on the inputs is a constant, which
/// the host computes.
WEFT_COMPILED Program compile(const std::function<Arrays(const Arrays&)>& function,
                              const std::vector<Input>& inputs, const Chip& chip,
                              const Options& options = {});

}  // namespace tiled::inline WEFT_ABI

namespace detail::inline WEFT_ABI::manycore {

/// The private parts of Program, for front ends and reports.
struct ProgramAccess {
  /// The code's SRAM must have been allocated.
  static tiled::Program make(Code code, const tiled::LowerBound& bound) {
    tiled::Results results = measure(code, bound);
    return make(std::move(code), std::move(results));
  }
  static tiled::Program make(Code code, tiled::Results results) {
    return tiled::Program({std::move(code), std::move(results)});
  }
  static const Code& code(const tiled::Program& program) { return program.state_->code; }
};

}  // namespace detail::inline WEFT_ABI::manycore
}  // namespace weft
