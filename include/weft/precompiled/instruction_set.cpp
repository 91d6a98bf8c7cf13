// Part of weft::precompiled: each build of this unit knows its own instruction set.

#include <string_view>

#include <boost/preprocessor/stringize.hpp>

#include <weft/core/isa.hpp>
#include <weft/core/linkage.hpp>

namespace weft::detail::inline WEFT_ABI {

WEFT_COMPILED std::string_view chosen_instruction_set() { return BOOST_PP_STRINGIZE(WEFT_TARGET); }

}  // namespace weft::detail::inline WEFT_ABI
