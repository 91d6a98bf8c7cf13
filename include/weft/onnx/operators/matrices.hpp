#pragma once

#include <weft/linalg.hpp>
#include <weft/onnx/table.hpp>

namespace weft::detail::inline WEFT_ABI::onnx {

WEFT_COMPILED void add_matrices(Table& table) {
  table.add("Det", 1, "",
            [](const Call& call) { return call[0].computed(linalg::det(call[0].array())); });
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
