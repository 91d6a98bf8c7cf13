#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include <weft/graph/dtype.hpp>
#include <weft/onnx/messages.hpp>

namespace weft::detail::inline WEFT_ABI::onnx {

/// The element types that can be imported, under their numbers in a file.
enum class ElementType : unsigned char {
  float32 = 1,
  uint8 = 2,
  int8 = 3,
  uint16 = 4,
  int16 = 5,
  int32 = 6,
  int64 = 7,
  boolean = 9,
  float16 = 10,
  float64 = 11,
  uint32 = 12,
  uint64 = 13,
  complex64 = 14,
  complex128 = 15,
  bfloat16 = 16,
  uint4 = 21,
  int4 = 22,
  uint2 = 25,
  int2 = 26,
};

struct TypeInfo {
  ElementType type;
  std::string_view name;
  DType carrier;  // What holds its values inside a model.
  int bits;
  bool is_signed;

  bool is_floating() const { return detail::is_floating(carrier); }
  bool is_integer() const { return category(carrier) == integer_category; }
  /// Its carrier also holds values that it lacks.
  bool is_widened() const { return name != name_of(carrier); }

  /// What `count` values take in a file.
  Index bytes_for(Index count) const {
    return bits < 8 ? ceil_div(count, Index{8 / bits}) : count * (bits / 8);
  }
  /// The range of an integer type. That of uint64 is cut off where an Index ends.
  Index lowest() const { return is_signed ? -highest() - 1 : 0; }
  Index highest() const {
    return static_cast<Index>((1ULL << std::min(bits - (is_signed ? 1 : 0), 63)) - 1);
  }
};

inline constexpr auto element_types = std::to_array<TypeInfo>({
    {ElementType::boolean, "bool", DType::boolean, 8, false},
    {ElementType::uint8, "uint8", DType::uint8, 8, false},
    {ElementType::int32, "int32", DType::int32, 32, true},
    {ElementType::int64, "int64", DType::int64, 64, true},
    {ElementType::float32, "float32", DType::float32, 32, true},
    {ElementType::float64, "float64", DType::float64, 64, true},
    {ElementType::uint2, "uint2", DType::uint8, 2, false},
    {ElementType::uint4, "uint4", DType::uint8, 4, false},
    {ElementType::uint16, "uint16", DType::int32, 16, false},
    {ElementType::uint32, "uint32", DType::int64, 32, false},
    {ElementType::uint64, "uint64", DType::uint64, 64, false},
    {ElementType::int2, "int2", DType::int32, 2, true},
    {ElementType::int4, "int4", DType::int32, 4, true},
    {ElementType::int8, "int8", DType::int32, 8, true},
    {ElementType::int16, "int16", DType::int32, 16, true},
    {ElementType::float16, "float16", DType::float32, 16, true},
    {ElementType::bfloat16, "bfloat16", DType::float32, 16, true},
    {ElementType::complex64, "complex64", DType::complex64, 64, true},
    {ElementType::complex128, "complex128", DType::complex128, 128, true},
});

inline const TypeInfo* find_type(Index number) {
  for (const TypeInfo& candidate : element_types) {
    if (static_cast<Index>(candidate.type) == number) return &candidate;
  }
  return nullptr;
}

inline const TypeInfo& info(ElementType type) { return *find_type(static_cast<Index>(type)); }

inline ElementType native_type(DType dtype) {
  return std::ranges::find(element_types, name_of(dtype), &TypeInfo::name)->type;
}

/// What a model takes and gives for a type: itself, or its carrier if an Array lacks it.
inline DType outer_type(const TypeInfo& type) {
  const auto* const own = std::ranges::find(ArrayTypes::infos, type.name, &ElementInfo::name);
  return own != ArrayTypes::infos.end() ? static_cast<DType>(own - ArrayTypes::infos.begin())
                                        : type.carrier;
}

/// Names a type that find_type does not know.
inline std::string describe_other_type(Index number) {
  constexpr auto names = std::to_array<std::pair<Index, std::string_view>>({
      {0, "undefined"},
      {8, "string"},
      {17, "float8e4m3fn"},
      {18, "float8e4m3fnuz"},
      {19, "float8e5m2"},
      {20, "float8e5m2fnuz"},
      {23, "float4e2m1"},
      {24, "float8e8m0"},
      {27, "float6e2m3"},
      {28, "float6e3m2"},
  });
  for (const auto& [known, name] : names) {
    if (known == number) return join("element type ", name);
  }
  return join("element type number ", number);
}

inline ElementType element_type(Index number) {
  const TypeInfo* const found = find_type(number);
  if (found == nullptr) unsupported(describe_other_type(number));
  return found->type;
}

}  // namespace weft::detail::inline WEFT_ABI::onnx
