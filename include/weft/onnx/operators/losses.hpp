#pragma once

#include <cstdint>
#include <string_view>

#include <weft/onnx/operators/log_probabilities.hpp>
#include <weft/onnx/table.hpp>

namespace weft::detail::inline WEFT_ABI::onnx {

/// `logs` has the shape of the first input, with the classes along axis 1.
inline OnnxValue likelihood_loss(const Call& call, const Array& logs) {
  const Dims shape = logs.shape();
  if (shape.size() < 2 || call[1].shape() != shape.without(1) ||
      category(call[1].dtype()) != integer_category)
    fail("scores of shape ", shape, " need integer labels of that shape without the classes");
  const Array given = cast<std::int64_t>(call[1].array());
  const Array counts = call.attributes.has("ignore_index")
                           ? given != call.attributes.integer("ignore_index")
                           : full(given.shape(), true, DType::boolean);
  const Array labels = where(counts, given, 0);
  Array weights = cast(counts, logs.dtype());
  if (call.has(2)) {
    check_same_type(call[0], call[2]);
    if (call[2].shape() != Dims{shape[1]})
      fail("weights of shape ", call[2].shape(), " do not suit ", shape[1], " classes");
    weights = where(counts, take(call[2].array(), labels, 0), 0);
  }
  const Array picked = squeeze(take_along_axis(logs, expand_dims(labels, 1), 1), 1);
  const Array losses = where(counts, -picked * weights, 0);
  const std::string_view reduction = call.attributes.choice("reduction", {"mean", "sum", "none"});
  if (reduction == "none") return call[0].computed(losses);
  return call[0].computed(reduction == "sum" ? sum(losses) : sum(losses) / sum(weights));
}

WEFT_COMPILED void add_losses(Table& table) {
  table.add("NegativeLogLikelihoodLoss", 3, "ignore_index reduction",
            [](const Call& call) { return likelihood_loss(call, call[0].array()); });
  table.add("SoftmaxCrossEntropyLoss", 3, "ignore_index reduction", [](const Call& call) {
    const Array logs = log_probabilities(call[0].array(), 1);
    return Values{likelihood_loss(call, logs), call[0].computed(logs)};
  });
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
