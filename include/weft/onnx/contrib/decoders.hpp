#pragma once

#include <weft/onnx/contrib/blockwise_gather.hpp>
#include <weft/onnx/contrib/group_query_attention.hpp>
#include <weft/onnx/contrib/rotary.hpp>

// What ONNX Runtime's builder of language models writes.
namespace weft::detail::inline WEFT_ABI::onnx {

WEFT_COMPILED void add_contrib_decoders(Table& table) {
  table.add("GroupQueryAttention", 17,
            "causal do_rotary k_quant_type kv_num_heads local_window_size num_heads qk_output "
            "rotary_interleaved scale sliding_window_cache smooth_softmax softcap v_quant_type",
            grouped::expand);
  table.add("RotaryEmbedding", 4,
            "interleaved is_packed_batching num_heads rotary_embedding_dim scale",
            expand_rotary_embedding);
  table.add("GatherBlockQuantized", 4, "bits block_size gather_axis quantize_axis",
            expand_blockwise_gather);
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
