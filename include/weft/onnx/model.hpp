#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <weft/core/linkage.hpp>
#include <weft/graph.hpp>

// There is no namespace weft::onnx: after `using namespace weft` it would clash with ::onnx, which
// protobuf's types are in.
namespace weft {

/// An extent as a model declares it: fixed, named by a symbol, or neither.
struct OnnxExtent {
  std::optional<Index> value = {};
  std::string symbol = {};
};

/// An input or an output of a model.
struct OnnxPort {
  std::string name;
  /// The declared element type under NumPy's name, such as "float16", and the DType that holds it.
  std::string type;
  DType dtype = DType::float32;
  /// Absent if not even the rank is declared.
  std::optional<std::vector<OnnxExtent>> shape = {};
  /// An input that has an initializer, and may be left out.
  bool is_optional = false;
};

struct OnnxOptions {
  /// For how many sets of shapes plans are kept. The least recently used goes first.
  std::size_t cache_size = 32;
  /// Folds constant batch normalizations into the convolutions before them, which changes weights.
  bool fold_batch_norm = true;
  /// Of the random operators that have no seed of their own.
  std::uint64_t seed = 0;
  /// Makes parse_onnx keep a copy of the bytes, without which the model cannot be saved.
  bool keep_bytes = false;
  /// Loads a model whose external weights are absent, for its graph alone: they get arbitrary
  /// values, and take no memory. Such a model cannot be called or saved.
  bool allow_absent_weights = false;
};

/// What a model declares of a node, which the Arrays that were built for it no longer show.
struct OnnxNode {
  std::string name;
  /// When its import began, as tiled::Labels counts time.
  std::uint64_t start = 0;
  /// Its result is of 16-bit floats.
  bool is_half = false;
  /// It reads integers of at most 8 bits.
  bool is_quantized = false;
};

struct OnnxGraphOptions {
  /// Called after each node. The graph then shares nothing but the weights with earlier ones.
  std::function<void(const OnnxNode&)> on_node = {};
};

namespace detail::inline WEFT_ABI::onnx {
class LoadedModel;
}

inline namespace WEFT_ABI {

class Generator;

/// A model's outputs or weights: a std::map whose `at` says which names there are.
class OnnxArrays : public std::map<std::string, Array> {
 public:
  using map::map;
  OnnxArrays() = default;
  OnnxArrays(map arrays) : map(std::move(arrays)) {}

  /// These throw std::out_of_range, as those of std::map do.
  WEFT_COMPILED Array& at(const std::string& name);
  WEFT_COMPILED const Array& at(const std::string& name) const;
};

/// An imported model. Copies share weights and plans, and may be called from several threads.
class OnnxModel {
 public:
  using Named = std::map<std::string, Array>;

  explicit OnnxModel(std::shared_ptr<detail::onnx::LoadedModel> loaded)
      : loaded_(std::move(loaded)) {}

  WEFT_COMPILED const std::vector<OnnxPort>& inputs() const;
  WEFT_COMPILED const std::vector<OnnxPort>& outputs() const;

  /// The floating initializers: the very Arrays that `graph` builds on, so `grad` takes them.
  /// Wherever inputs are given, an entry under a weight's name replaces that weight.
  WEFT_COMPILED const OnnxArrays& weights() const;
  /// Those that gradients should train: not those that the model uses as statistics, scales of a
  /// quantization, rotary tables or settings, nor those that no gradient reaches.
  WEFT_COMPILED const OnnxArrays& parameters() const;

  /// Throws an Error that names the file, if the model was loaded without its weights.
  WEFT_COMPILED void require_weights() const;

  /// One for each random operator, to give to save_training and load_training.
  WEFT_COMPILED std::span<Generator> generators() const;

  /// Runs at once and returns Arrays without history. Inside a trace it is `graph`. A plan is kept
  /// for each set of shapes, and of values of those inputs that act as shapes, axes or conditions.
  WEFT_COMPILED OnnxArrays operator()(const Named& inputs) const;

  /// The outputs as lazy Arrays, to differentiate, compile or build on.
  WEFT_COMPILED OnnxArrays graph(const Named& inputs, const OnnxGraphOptions& options = {}) const;

  /// The plan that a call with these inputs follows. Of a model in segments, all but the last run.
  WEFT_COMPILED Plan explain(const Named& inputs) const;
  /// Makes a call, and returns its plan with the time of each kernel.
  WEFT_COMPILED Plan profile(const Named& inputs) const;

  /// Writes the model that was loaded, with these entries in the place of those of `weights()`. It
  /// reads the model's files again, and refuses if others have changed them. `path` may be the
  /// model's own, and is replaced atomically.
  WEFT_COMPILED void save(const std::filesystem::path& path, const Named& weights) const;

 private:
  std::shared_ptr<detail::onnx::LoadedModel> loaded_;
};

/// Reads a model, and its external data from the same folder or below.
WEFT_COMPILED OnnxModel load_onnx(const std::filesystem::path& path,
                                  const OnnxOptions& options = {});

/// Reads a model from the bytes of its file. External data is refused.
WEFT_COMPILED OnnxModel parse_onnx(std::span<const std::byte> bytes,
                                   const OnnxOptions& options = {});

}  // namespace WEFT_ABI
}  // namespace weft
