// One libFuzzer program for every parser. WEFT_FUZZ_TARGET chooses which. An input may be accepted
// or refused with a weft::Error; any other exception, and any finding of a sanitizer, is a fault.

#include <algorithm>
#include <array>
#include <chrono>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <limits>
#include <new>
#include <span>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>

#include <weft/graph.hpp>
#include <weft/io/npy.hpp>
#include <weft/io/npz.hpp>
#include <weft/io/safetensors.hpp>
#include <weft/io/training_file.hpp>
#include <weft/onnx.hpp>
#include <weft/tiled/chip_file.hpp>
#include <weft/tiled/files/chip_loading.hpp>

#include "fuzz/model_mutator.hpp"
#include "io/scratch_folder.hpp"

namespace {

using namespace weft;

constexpr std::size_t unlimited = std::numeric_limits<std::size_t>::max();
/// How many more bytes the current input may allocate, freed or not.
thread_local std::size_t allowance = unlimited;

template <class Work>
void unless_refused(const Work& work) {
  try {
    work();
  } catch (const Error& error) {
    static const bool shows = std::getenv("WEFT_FUZZ_SHOW_REFUSALS") != nullptr;
    if (shows) std::fprintf(stderr, "refused: %s\n", error.what());
  }
}

/// The input's folder, with the files that a model or an index of shards may name.
struct Surroundings : test::ScratchFolder {
  Surroundings() {
    write("weights.bin", std::string(256, '\1'));
    for (const std::string name : {"a", "b"}) {
      const std::string header =
          R"({")" + name + R"(": {"dtype": "I32", "shape": [1, 1], "data_offsets": [0, 4]}})";
      write(name + ".safetensors", detail::little_endian(std::ssize(header), 8) + header + "1234");
    }
  }
};

std::filesystem::path file_of(const std::string& bytes) {
  static const Surroundings folder;
  std::filesystem::remove(folder / "input");  // Some file systems flush a file that is overwritten.
  std::filesystem::path path = folder.write("input", bytes);
  // Opening a file that was written just now waits for the clock.
  std::filesystem::last_write_time(path,
                                   std::filesystem::last_write_time(path) - std::chrono::hours(1));
  return path;
}

void fuzz_npy(const std::string& bytes) {
  const std::filesystem::path path = file_of(bytes);
  load_npy(path);
  map_npy(path);
  unless_refused([&] { map_npy<std::int32_t, 2>(path); });
  unless_refused([&] { load_npy<float16, 2>(path); });
  load_npy<std::complex<float>, 2>(path);
}

void load_members(const TensorFile& file) {
  for (const std::string& name : file.names()) {
    unless_refused([&] {
      file.load(name);
      file.map(name);
      file.map<std::int32_t, 2>(name);
    });
  }
}

void fuzz_npz(const std::string& bytes) {
  load_members(open_npz(file_of(bytes), {.max_unpacked_bytes = Index{1} << 18}));
}

/// A file, or an index of shards.
void fuzz_safetensors(const std::string& bytes) { load_members(open_safetensors(file_of(bytes))); }

/// A step follows, since it trusts the state that was restored.
void fuzz_training(const std::string& bytes) {
  Arrays parameters;
  Adam adam;
  Sgd sgd({.momentum = 0.5});
  Generator generator(0);
  load_training(file_of(bytes), parameters, adam, sgd, generator);
  unless_refused([&] { adam.step(parameters, parameters); });
  sgd.step(parameters, parameters);
}

/// A chip file, or a line FIELD=VALUE for each `--set`.
void fuzz_chip(const std::string& bytes) {
  unless_refused([&] { tiled::load_chip(file_of(bytes)); });
  tiled::Chip chip;
  std::istringstream lines(bytes);
  for (std::string field, value; std::getline(lines, field, '=') && std::getline(lines, value);)
    chip = tiled::with_field(chip, field, value);
}

/// The subscripts, then a line for each operand with a character for each extent: "ij,j\n23\n3".
void fuzz_einsum(const std::string& bytes) {
  constexpr std::array<Index, 8> extents{0, 1, 2, 3, 4, 17, Index{1} << 20, Index{1} << 50};
  const std::string subscripts = bytes.substr(0, bytes.find('\n'));
  Arrays operands;
  Dims shape;
  for (std::size_t i = subscripts.size() + 1; i <= bytes.size(); ++i) {
    if (i < bytes.size() && bytes[i] != '\n') {
      shape.push_back(extents[static_cast<unsigned char>(bytes[i]) % extents.size()]);
    } else {
      operands.push_back(full(shape, 1, operands.size() % 3 == 2 ? DType::int32 : DType::float32));
      shape = {};
    }
  }
  einsum(subscripts, operands);
}

void fuzz_onnx_load(const std::string& bytes) {
  load_onnx(file_of(bytes), {.allow_absent_weights = bytes.size() % 2 == 1}).parameters();
}

OnnxModel::Named ones_for(const OnnxModel& model) {
  OnnxModel::Named inputs;
  for (const OnnxPort& port : model.inputs()) {
    if (port.is_optional) continue;
    Dims shape;
    if (port.shape) {
      for (const OnnxExtent& extent : *port.shape) shape.push_back(extent.value.value_or(2));
    }
    const Array ones = full(shape, 1, port.dtype);
    if (ones.size() > 4096) throw Error("the input is too large to try");
    inputs.emplace(port.name, ones);
  }
  return inputs;
}

/// A few bytes of a valid model can ask for any amount of memory, so here it may run out.
template <class Work>
void in_little_memory(const Work& work) {
  allowance = std::size_t{8} << 20U;
  try {
    work();
  } catch (const std::bad_alloc&) {
    allowance = unlimited;
  }
}

void fuzz_onnx_plan(const std::string& bytes) {
  const OnnxModel model = parse_onnx(std::as_bytes(std::span(bytes)));
  in_little_memory([&] {
    const OnnxModel::Named inputs = ones_for(model);
    model.explain(inputs);
    model(inputs);
  });
}

template <class Load>
void require_readable(const Load& load) {
  try {
    load();
  } catch (const Error& error) {
    throw std::logic_error(detail::join("weft refuses a model that it wrote: ", error.what()));
  }
}

/// Writes a model's weights back, and exports its graph.
void fuzz_onnx_save(const std::string& bytes) {
  const OnnxModel model = load_onnx(file_of(bytes));
  unless_refused([&] {
    const test::ScratchFolder folder;
    model.save(folder / "tuned.onnx", model.parameters());
    require_readable([&] { load_onnx(folder / "tuned.onnx"); });
  });
  in_little_memory([&] {
    const OnnxModel::Named inputs = ones_for(model);
    const auto exported = serialize_onnx(inputs, model.graph(inputs));
    require_readable([&] { parse_onnx(exported); });
  });
}

struct Target {
  std::string_view name;
  void (*run)(const std::string& bytes);
};

const Target& chosen_target() {
  static constexpr std::array targets{Target{"npy", fuzz_npy},
                                      Target{"npz", fuzz_npz},
                                      Target{"safetensors", fuzz_safetensors},
                                      Target{"training", fuzz_training},
                                      Target{"einsum", fuzz_einsum},
                                      Target{"chip", fuzz_chip},
                                      Target{"onnx_load", fuzz_onnx_load},
                                      Target{"onnx_plan", fuzz_onnx_plan},
                                      Target{"onnx_save", fuzz_onnx_save}};
  const char* const name = std::getenv("WEFT_FUZZ_TARGET");
  for (const Target& target : targets) {
    if (name != nullptr && target.name == name) return target;
  }
  std::fputs("WEFT_FUZZ_TARGET must name a target; see ./run help\n", stderr);
  std::exit(2);
}

}  // namespace

// AddressSanitizer's own `new` ends the program where memory runs out, instead of throwing.
void* operator new(std::size_t bytes) {
  if (allowance != unlimited) {
    const bool fits = bytes <= allowance;
    // Handling the failure takes a little memory. A large request may come again, and fails again.
    allowance = fits ? allowance - bytes : std::max(allowance, std::size_t{1} << 20U);
    if (!fits) throw std::bad_alloc();
  }
  void* const memory = std::malloc(std::max<std::size_t>(bytes, 1));
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }

// NOLINTBEGIN(readability-identifier-naming): the sanitizers and libFuzzer choose these names.
extern "C" {

/// The forms of `new` that are not replaced pair with the `delete` that is.
const char* __asan_default_options() { return "alloc_dealloc_mismatch=0:quarantine_size_mb=32"; }

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const Target& target = chosen_target();
  const std::string bytes(data, data + size);
  allowance = std::size_t{256} << 20U;
  unless_refused([&] { target.run(bytes); });
  allowance = unlimited;
  return 0;
}

std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t capacity);

std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t capacity,
                                    unsigned seed) {
  const std::string_view name = chosen_target().name;
  if (name.starts_with("onnx") && seed % (name == "onnx_load" ? 2 : 8) != 0) {
    static test::ModelMutator mutator;
    const std::string bytes = mutator.mutated({data, data + size}, seed);
    if (!bytes.empty() && bytes.size() <= capacity) {
      std::copy(bytes.begin(), bytes.end(), data);
      return bytes.size();
    }
  }
  return LLVMFuzzerMutate(data, size, capacity);
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
