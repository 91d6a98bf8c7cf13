// Part of weft::precompiled: picks, at start-up, which build of each unit its entry points jump to.

#include <array>
#include <cstddef>
#include <cstdlib>
#include <string>
#include <string_view>

#include <weft/core/error.hpp>

namespace {

/// In the order of WEFT_KNOWN_INSTRUCTION_SETS in precompiled.cmake.
constexpr std::array<std::string_view, 5> names{"sse2", "avx2", "avx_vnni", "avx512",
                                                "avx512_vnni"};

constexpr const char* cap_variable = "WEFT_MAX_ISA";

std::string_view cap() {
  const char* const text = std::getenv(cap_variable);
  return text != nullptr && *text != '\0' ? text : names.back();
}

}  // namespace

// isolate.sh writes the code that uses these two.
extern "C" {

/// A position in `names`, or -1 if the cap is none of them.
[[gnu::visibility("hidden")]] signed char weft_instruction_set = 0;

[[noreturn, gnu::visibility("hidden")]] void weft_refuse_instruction_set() {
  std::string known;
  for (const std::string_view name : names) known.append(known.empty() ? "" : ", ").append(name);
  weft::detail::fail(cap_variable, " is '", cap(), "', but must be one of ", known);
}

}  // extern "C"

namespace {

/// Runs before the constructors of the user's globals, which may compute already.
[[gnu::constructor(101)]] void choose() {
  __builtin_cpu_init();
  const bool has_avx2 = __builtin_cpu_supports("x86-64-v3") != 0;
  const bool has_avx512 = __builtin_cpu_supports("x86-64-v4") != 0;
  const std::array<bool, names.size()> runs{
      true, has_avx2, has_avx2 && __builtin_cpu_supports("avxvnni") != 0, has_avx512,
      has_avx512 && __builtin_cpu_supports("avx512vnni") != 0};
  for (std::size_t k = 0; k < names.size(); ++k) {
    if (runs[k]) weft_instruction_set = static_cast<signed char>(k);
    if (names[k] == cap()) return;
  }
  weft_instruction_set = -1;
}

}  // namespace
