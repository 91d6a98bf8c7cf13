#pragma once

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include <weft/onnx/messages.hpp>
#include <weft/onnx/source.hpp>
#include <weft/onnx/write_back/walks.hpp>

// Repeats on a model's protobuf what loading has folded, so that the folded weights suit it.
// Unfolding the weights instead would divide by gains that may be zero.
namespace weft::detail::inline WEFT_ABI::onnx::rewriting {

/// The convolution takes the bias, and the normalization only passes its result on. `spare` gains
/// the names that they no longer read.
inline void repeat_fold(::onnx::GraphProto& main, const FoldedNorm& fold,
                        std::set<std::string>& spare) {
  bool has_convolution = false, has_norm = false;
  const auto drop_inputs_from = [&](::onnx::NodeProto& node, int first) {
    spare.insert(node.input().begin() + first, node.input().end());
    node.mutable_input()->DeleteSubrange(first, node.input_size() - first);
  };
  visit_graphs(main, [&](::onnx::GraphProto& graph) {
    for (::onnx::NodeProto& node : *graph.mutable_node()) {
      const auto is = [&](const char* op, int k, const std::string& input) {
        return node.op_type() == op && node.output_size() == 1 && node.input_size() > k &&
               node.input(k) == input;
      };
      if (is("Conv", 1, fold.filters)) {
        has_convolution = true;
        drop_inputs_from(node, 2);
        node.add_input(fold.bias);
      } else if (is("BatchNormalization", 2, fold.bias)) {
        has_norm = true;
        drop_inputs_from(node, 1);
        node.set_op_type("Identity");
        node.clear_attribute();
      }
    }
  });
  if (!has_convolution || !has_norm) {
    unsupported("saving ", quote(fold.filters.empty() ? fold.bias : fold.filters),
                ", which was folded inside a function or with a constant that is no initializer; "
                "load the model with fold_batch_norm = false");
  }
}

inline void repeat_folds(::onnx::GraphProto& main, const std::vector<FoldedNorm>& folds) {
  std::set<std::string> spare;
  for (const FoldedNorm& fold : folds) repeat_fold(main, fold, spare);
  visit_graphs(main, [&](const ::onnx::GraphProto& graph) {
    for (const ::onnx::NodeProto& node : graph.node()) {
      for (const std::string& name : node.input()) spare.erase(name);
    }
    for (const ::onnx::ValueInfoProto& output : graph.output()) spare.erase(output.name());
  });
  auto& initializers = *main.mutable_initializer();
  const auto is_spare = [&](const ::onnx::TensorProto& each) {
    return spare.contains(each.name());
  };
  initializers.erase(std::remove_if(initializers.begin(), initializers.end(), is_spare),
                     initializers.end());
}

}  // namespace weft::detail::inline WEFT_ABI::onnx::rewriting
