#include <doctest/doctest.h>
#include <sys/stat.h>

#include <cmath>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <string>
#include <vector>

#include <weft/io.hpp>

#include "io/npy_files.hpp"
#include "io/scratch_folder.hpp"

namespace {

using namespace weft;
using namespace weft::test;
using std::int64_t;
using std::uint64_t;

template <class T, std::size_t N = 1>
Tensor<T, N> load(const std::string& bytes) {
  return load_npy<T, N>(ScratchFolder().write("x.npy", bytes));
}

/// What the error says after the operation and the file, with which it must start.
template <class T = float, std::size_t N = 1>
std::string refusal_of_path(const std::filesystem::path& path) {
  try {
    load_npy<T, N>(path);
  } catch (const Error& error) {
    const std::string message = error.what();
    const std::string label = "load_npy: " + path.string() + ": ";
    REQUIRE(message.starts_with(label));
    return message.substr(label.size());
  }
  return "";
}

template <class T = float, std::size_t N = 1>
std::string refusal(const std::string& bytes) {
  return refusal_of_path<T, N>(ScratchFolder().write("x.npy", bytes));
}

template <class To, class From>
bool converts(const std::string& dtype, From value) {
  return refusal<To>(npy(dtype, "(1,)", bytes_of({value}))).empty();
}

const std::string one_to_six = bytes_of<float>({1, 2, 3, 4, 5, 6});

TEST_CASE("load_npy reads either order of elements") {
  const auto rows = load<float, 2>(npy("<f4", "(3, 2)", one_to_six));
  CHECK(rows.shape() == Shape<2>{3, 2});
  CHECK(elements(rows) == std::vector<float>{1, 2, 3, 4, 5, 6});

  const auto columns =
      load<float, 2>(npy_with_header(npy_header("<f4", "(3, 2)", "True"), one_to_six));
  CHECK(columns.shape() == Shape<2>{3, 2});
  CHECK(elements(columns) == std::vector<float>{1, 4, 2, 5, 3, 6});
}

TEST_CASE("load_npy reads big-endian, 0-d and empty arrays") {
  CHECK(elements(load<int>(npy(">i4", "(2,)", bytes_of<char>({0, 0, 1, 2, -1, -1, -1, -2})))) ==
        std::vector{258, -2});
  CHECK(load<float, 0>(npy(">f4", "()", bytes_of<char>({0x3f, -0x40, 0, 0})))() == 1.5F);
  CHECK(load<float, 2>(npy("<f4", "(0, 3)", "")).shape() == Shape<2>{0, 3});
  CHECK(load<float, 2>(npy_with_header(npy_header(">f8", "(3, 0)", "True"), "")).size() == 0);
}

TEST_CASE("load_npy reads every spelling of a header") {
  const std::string usual = npy_header("<f4", "(2, 3)");
  for (const std::string& file : {
           npy_with_header(usual, one_to_six, 2),
           npy_with_header(usual, one_to_six, 3),
           npy_with_header(usual + std::string(60'000, ' '), one_to_six),
           npy_with_header(usual + std::string(100'000, ' '), one_to_six, 2),
           npy_with_header("{'shape':(2,3,),'fortran_order':False,'descr':'<f4'}", one_to_six),
           npy_with_header(R"( { "descr" : u"<f4" , "fortran_order" : False ,
                                 "shape" : ( 2 , 3 ) } )",
                           one_to_six),
           npy("<f4", "(2L, 3L)", one_to_six),
           npy("=f4", "(2, 3)", one_to_six),
           npy("f4", "(2, 3)", one_to_six),
           npy("<f4", "(2, 3)", one_to_six + "a second array"),
       }) {
    CAPTURE(file.substr(10, 80));
    const auto x = load<float, 2>(file);
    CHECK(x.shape() == Shape<2>{2, 3});
    CHECK(x(1, 2) == 6);
  }
}

TEST_CASE("load_npy takes any byte but zero for true") {
  const auto flags = load<bool>(npy("|b1", "(3,)", bytes_of<char>({0, 1, 2})));
  CHECK(std::string(reinterpret_cast<const char*>(flags.data()), 3) == bytes_of<char>({0, 1, 1}));
  CHECK(load<int>(npy("?", "(1,)", "\x7f"))(0) == 1);
}

TEST_CASE("load_npy converts a dtype when no value changes") {
  constexpr int64_t int64_max = std::numeric_limits<int64_t>::max();
  CHECK(elements(load<double>(npy("<i4", "(2,)", bytes_of({-7, 1 << 30})))) ==
        std::vector<double>{-7, 1 << 30});
  CHECK(elements(load<int>(npy("<f8", "(2,)", bytes_of({-3.0, 2e9})))) ==
        std::vector{-3, 2'000'000'000});

  CHECK(converts<int>("<i8", int64_t{-2147483648}));
  CHECK_FALSE(converts<int>("<i8", int64_t{2147483648}));
  CHECK_FALSE(converts<uint64_t>("<i8", int64_t{-1}));
  CHECK_FALSE(converts<int64_t>("<u8", uint64_t{1} << 63));
  CHECK(converts<float>("<i4", 1 << 24));
  CHECK_FALSE(converts<float>("<i4", (1 << 24) + 1));
  CHECK_FALSE(converts<double>("<i8", int64_max));
  CHECK(converts<int64_t>("<f8", -0x1p63));
  CHECK_FALSE(converts<int64_t>("<f8", 0x1p63));
  CHECK_FALSE(converts<int>("<f4", std::numeric_limits<float>::quiet_NaN()));
  CHECK(converts<bool>("<i4", 1));
  CHECK_FALSE(converts<bool>("<i4", 2));
  CHECK_FALSE(converts<bool>("<f4", 0.5F));

  CHECK(refusal<int>(npy("<f8", "(2,)", bytes_of({1.0, 2.5}))) ==
        "holds float64 of shape (2,), whose value 2.5 would change as int32");
}

TEST_CASE("load_npy rounds float64 to float") {
  const auto x = load<float>(npy("<f8", "(2,)", bytes_of({0.1, std::nan("")})));
  CHECK(x(0) == 0.1F);
  CHECK(std::isnan(x(1)));
}

TEST_CASE("load_npy says what a file holds when it cannot be the tensor asked for") {
  CHECK(refusal(npy("<f4", "(2, 3)", one_to_six)) ==
        "holds float32 of shape (2, 3), whose rank is 2, not 1");
  CHECK(refusal(npy("|O", "(1,)", "pickle")).starts_with("holds pickled Python objects"));
  CHECK(refusal(
            npy_with_header("{'descr': [('x', '<f4')], 'fortran_order': False, 'shape': (1,)}", ""))
            .starts_with("holds a structured dtype"));
  for (const std::string dtype : {"<c32", "<U3", "<f16", "<M8[ns]", "<i3", "|f1", "<", ""}) {
    CHECK(refusal(npy(dtype, "(0,)", "")).starts_with("holds dtype '" + dtype + "'"));
  }
  CHECK(refusal(npy("<f4", "(1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1)", one_to_six)) ==
        "holds more than 16 axes");
}

TEST_CASE("load_npy refuses sizes beyond the file before it allocates") {
  CHECK(refusal(npy("<f4", "(1000000000000000,)", one_to_six)) ==
        "truncated: float32 of shape (1000000000000000,) needs 4000000000000000 bytes, but only 24 "
        "remain");
  CHECK(refusal<float, 2>(npy("<f4", "(4294967296, 4294967296)", "")).ends_with("2^56 elements"));
  CHECK(refusal(npy("<f4", "(-1,)", one_to_six)) == "shape (-1,) has a negative extent");
  CHECK(refusal(std::string("\x93NUMPY\x02\0\xff\xff\xff\xff", 12)) ==
        "its header of 4294967295 bytes is over the limit of 1 MiB");
}

TEST_CASE("load_npy refuses a file cut at any byte") {
  const std::string whole = npy("<f4", "(6,)", one_to_six);
  for (std::size_t size = 0; size < whole.size(); ++size) {
    CHECK(refusal(whole.substr(0, size)).starts_with("truncated: "));
  }
}

TEST_CASE("load_npy refuses malformed headers") {
  const std::string whole = npy_header("<f4", "(6,)");
  for (std::size_t size = 0; size <= whole.find('}'); ++size) {
    CHECK(refusal(npy_with_header(whole.substr(0, size), one_to_six))
              .starts_with("malformed header"));
  }
  for (const std::string& header : {
           whole + "x",
           std::string("{'descr': '<f4', 'shape': (6,)}"),
           npy_header("<f4", "(6,), 'shape': (6,)"),
           npy_header("<f4", "(6,), 'extra': 1"),
           npy_header("<f4", "(6,)", "0"),
           npy_header("<f4", "(6.0,)"),
           npy_header("<f4", "(,)"),
           npy_header("<f4", "(99999999999999999999,)"),
       }) {
    CAPTURE(header);
    CHECK(refusal(npy_with_header(header, one_to_six)).starts_with("malformed header"));
  }
  CHECK(refusal(npy_with_header("\x1b[2J\n", "")) == "malformed header: expected '{' at '?[2J?'");
}

TEST_CASE("load_npy refuses what is no .npy file") {
  CHECK(refusal("1.0, 2.0, 3.0\n") == "not an .npy file");
  CHECK(refusal("PK\x03\x04 and so on").starts_with("a zip archive"));
  CHECK(
      refusal(npy_with_header(npy_header("<f4", "(0,)"), "", 4)).starts_with("format version 4.0"));

  const ScratchFolder folder;
  CHECK(refusal_of_path(folder / "missing.npy") == "No such file or directory");
  CHECK(refusal_of_path(folder.path()) == "not a regular file");
  REQUIRE(::mkfifo((folder / "pipe").c_str(), 0600) == 0);
  CHECK(refusal_of_path(folder / "pipe") == "not a regular file");
}

}  // namespace
