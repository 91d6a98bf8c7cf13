// Times a decoder with a key-value cache, as a program that generates text calls it. The first
// PROMPT of the int64 tokens go in at once, and the others one by one. It prints the milliseconds
// of each call, with any planning, and writes the logits of each call's last token.

#include <chrono>
#include <iostream>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <weft/io.hpp>
#include <weft/onnx.hpp>

#include "../examples/model_io.hpp"

namespace {

using namespace weft;

constexpr std::string_view past = "past_key_values.";
constexpr std::string_view present = "present.";

class Decoder {
 public:
  explicit Decoder(const std::string& path) : model_(load_onnx(path)) {
    for (const OnnxPort& port : model_.inputs()) {
      takes_positions_ = takes_positions_ || port.name == "position_ids";
      if (port.name.starts_with(past)) inputs_.emplace(port.name, empty_cache(port));
    }
  }

  /// The logits of what follows `tokens`, which has the shape (1, count).
  Array feed(const Array& tokens) {
    const Index start = seen_;
    seen_ += tokens.size();
    inputs_.insert_or_assign("input_ids", tokens);
    inputs_.insert_or_assign("attention_mask", full({1, seen_}, 1, DType::int64));
    if (takes_positions_)
      inputs_.insert_or_assign("position_ids", reshape(Array(arange(start, seen_)), {1, -1}));
    const OnnxModel::Named outputs = model_(inputs_);
    for (const auto& [name, values] : outputs) {
      if (name.starts_with(present))
        inputs_.insert_or_assign(std::string(past) + name.substr(present.size()), values);
    }
    return eval(slice(outputs.at("logits"), 0, -1));
  }

 private:
  static Array empty_cache(const OnnxPort& port) {
    if (!port.shape || port.shape->size() != 4)
      throw Error(port.name + " is not declared as (batch, heads, tokens, features)");
    const std::vector<OnnxExtent>& shape = *port.shape;
    return full({1, shape[1].value.value_or(1), 0, shape[3].value.value_or(1)}, 0, port.dtype);
  }

  OnnxModel model_;
  OnnxModel::Named inputs_;
  bool takes_positions_ = false;
  Index seen_ = 0;
};

void run(std::span<char*> arguments) {
  if (arguments.size() != 5) throw Error("usage: decoding MODEL.onnx TOKENS.npy PROMPT LOGITS.npy");
  const Array tokens = reshape(load_npy(arguments[2]), {1, -1});
  const Index prompt = std::stol(arguments[3]);
  if (prompt < 1 || prompt > tokens.size()) throw Error("PROMPT must count some of the tokens");
  Decoder decoder(arguments[1]);
  Arrays logits;
  for (Index start = 0, end = prompt; end <= tokens.size(); start = end++) {
    using Clock = std::chrono::steady_clock;
    const Clock::time_point before = Clock::now();
    logits.push_back(decoder.feed(slice(tokens, all, range(start, end))));
    std::cout << std::chrono::duration<double, std::milli>(Clock::now() - before).count() << '\n';
  }
  save_npy(arguments[4], stack(logits));
}

}  // namespace

int main(int argc, char** argv) {
  return model_io::run_program("decoding", [&] {
    run({argv, argv + argc});
    return 0;
  });
}
