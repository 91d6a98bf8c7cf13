// Inference with pretrained ONNX models. Loading and planning are not timed.
#include <string>
#include <vector>

#include <weft/onnx.hpp>

#include "side.hpp"

namespace bench {
namespace {

using namespace weft;

void infer(Trial& t) {
  const OnnxModel model = load_onnx(std::string(WEFT_MODELS "/") + t.workload().name + ".onnx");
  OnnxModel::Named inputs;
  for (int i = 0; const OnnxPort& port : model.inputs()) {
    const Input& input = t.input(i++);
    Dims shape;
    for (const Index extent : input.shape) shape.push_back(extent);
    const Array values(view(input.values.data(), {std::ssize(input.values)}));
    inputs[port.name] = eval(cast(reshape(values, shape), port.dtype));
  }
  const auto call = [&] { return model(inputs).at(model.outputs()[0].name); };
  t.measure_calls(call, [&] {
    const auto flat = reshape(call(), {-1}).to<float, 1>();
    return std::vector<Buffer>{{flat.data(), flat.data() + flat.size()}};
  });
}

}  // namespace

Side with_models(Side side) {
  side.workloads.insert({{"resnet18", infer}, {"minilm", infer}});
  return side;
}

}  // namespace bench
