// Checks the hand-written gradients, and runs the demo itself on a data set written here.
#include <doctest/doctest.h>
#include <sys/wait.h>
#include <zlib.h>

#include <cstdlib>
#include <filesystem>
#include <initializer_list>
#include <random>
#include <string>

#include <weft/weft.hpp>

#include "io/scratch_folder.hpp"
#include "network.hpp"

namespace {

using namespace weft;
namespace fs = std::filesystem;

TEST_CASE("the gradients match finite differences") {
  Random rng(7);
  fashion::Network<double> network(rng);
  network.b1.value = normal<double>(rng, network.b1.value.shape());
  const Tensor<double, 4> x = normal<double>(rng, {3, image_size, image_size, 1});
  const Tensor<std::uint8_t, 1> labels{3, 0, 9};
  const auto loss = [&] { return item(cross_entropy(network.forward(x), labels)); };
  network.forward(x);
  network.backward(x, labels);

  const auto check = [&](auto& parameter) {
    constexpr double step = 1e-6;
    // An odd stride reaches every filter and every class.
    const Index stride = 1 + parameter.value.size() / 100 * 2;
    for (Index i = 0; i < parameter.value.size(); i += stride) {
      double& value = parameter.value.data()[i];
      value += step;
      const double above = loss();
      value -= 2 * step;
      const double below = loss();
      value += step;
      CHECK(parameter.grad.data()[i] ==
            doctest::Approx((above - below) / (2 * step)).epsilon(1e-7));
    }
  };
  check(network.w1);
  check(network.b1);
  check(network.w2);
  check(network.b2);
}

TEST_CASE("descent has momentum and clears the gradient") {
  fashion::Parameter<double, 1> parameter{{10.0}};
  for (const double gradient : {2.0, 4.0}) {
    parameter.grad += gradient;
    parameter.descend(0.5);
  }
  CHECK(parameter.value(0) == doctest::Approx(10 - 0.5 * 2 - 0.5 * (0.9 * 2 + 4)));
}

std::string idx(std::initializer_list<Index> shape, const std::string& values) {
  std::string file{0, 0, 8, static_cast<char>(shape.size())};
  for (const Index extent : shape) {
    for (const int shift : {24, 16, 8, 0}) file += static_cast<char>(extent >> shift);
  }
  return file + values;
}

/// A folder of noisy images whose class is the height of a bright bar. The training files are
/// compressed and the test files plain.
class Demo {
 protected:
  Demo() {
    write_dataset("train", 300);
    write_dataset("t10k", 150);
    compress("train-images-idx3-ubyte");
    compress("train-labels-idx1-ubyte");
  }

  /// The exit status. The program's output goes to the files "out" and "err".
  int run_on(const fs::path& data) const {
    REQUIRE_MESSAGE(std::getenv("DEMO_PROGRAM") != nullptr, "run this test through ctest");
    const std::string command = "cd '" + folder.path().string() + R"(' && "$DEMO_PROGRAM" )" +
                                data.string() + " >out 2>err";
    const int status = std::system(command.c_str());
    REQUIRE(WIFEXITED(status));
    return WEXITSTATUS(status);
  }

  void check_refusal(const std::string& name, const std::string& bytes,
                     const std::string& cause) const {
    const std::string original = folder.read(name);
    folder.write(name, bytes);
    CHECK(run_on(".") == 1);
    CHECK(folder.read("err") == "fashion_mnist: ./" + name + ": " + cause + "\n");
    folder.write(name, original);
  }

  test::ScratchFolder folder;

 private:
  void write_dataset(const std::string& prefix, Index n) const {
    std::mt19937 engine(n);
    std::string pixels;
    std::string labels;
    for (Index i = 0; i < n; ++i) {
      labels += static_cast<char>(engine() % class_count);
      for (Index pixel = 0; pixel < image_size * image_size; ++pixel) {
        const bool on_bar = pixel / (2 * image_size) == labels.back() + 2;
        pixels += static_cast<char>((on_bar ? 190 : 40) + engine() % 64);
      }
    }
    folder.write(prefix + "-images-idx3-ubyte", idx({n, image_size, image_size}, pixels));
    folder.write(prefix + "-labels-idx1-ubyte", idx({n}, labels));
  }

  void compress(const std::string& name) const {
    const std::string bytes = folder.read(name);
    gzFile file = gzopen((folder / (name + ".gz")).c_str(), "wb");
    REQUIRE(gzfwrite(bytes.data(), bytes.size(), 1, file) == 1);
    REQUIRE(gzclose(file) == Z_OK);
    fs::remove(folder / name);
  }
};

TEST_CASE_FIXTURE(Demo, "the demo learns an easy data set") {
  REQUIRE(run_on(".") == 0);
  const std::string output = folder.read("out");
  CAPTURE(output);
  CHECK(output.find("conv") != std::string::npos);
  CHECK(output.find("epoch 3:   300/300") != std::string::npos);
  CHECK(output.ends_with(" images per second\ntest accuracy: 1.000\n"));
}

TEST_CASE_FIXTURE(Demo, "the demo says what is missing") {
  CHECK(run_on("nowhere") == 1);
  CHECK(folder.read("err") == "fashion_mnist: nowhere: no such folder\n");
  fs::remove(folder / "t10k-labels-idx1-ubyte");
  CHECK(run_on(".") == 1);
  CHECK(folder.read("err") ==
        "fashion_mnist: ./t10k-labels-idx1-ubyte: no such file, with or without .gz\n");
}

TEST_CASE_FIXTURE(Demo, "the demo says what is wrong with a file") {
  const std::string images = "t10k-images-idx3-ubyte";
  const std::string whole = folder.read(images);
  check_refusal(images, "", "truncated");
  check_refusal(images, whole.substr(0, whole.size() - 1), "truncated");
  check_refusal(images, idx({4'000'000'000, 28, 28}, "few"), "truncated");
  check_refusal(images, whole + "x", "longer than its header says");
  check_refusal(images, "<html>Not Found</html>", "not an IDX file of bytes with rank 3");
  check_refusal(images, idx({1, 2, 2}, "abcd"), "the images are not 28 by 28");
  check_refusal(images, idx({0, 28, 28}, ""), "holds nothing");

  const std::string labels = "t10k-labels-idx1-ubyte";
  check_refusal(labels, whole, "not an IDX file of bytes with rank 1");
  check_refusal(labels, idx({2}, "\1\2"), "2 labels for 150 images");
  check_refusal(labels, idx({150}, std::string(150, 10)), "holds a label above 9");

  const std::string compressed = "train-images-idx3-ubyte.gz";
  std::string gzip = folder.read(compressed);
  check_refusal(compressed, gzip.substr(0, gzip.size() / 2), "truncated");
  check_refusal(compressed, gzip.substr(0, gzip.size() - 2), "truncated");
  gzip[gzip.size() - 6] ^= 1;  // In the checksum.
  check_refusal(compressed, gzip, "corrupt gzip data");
}

}  // namespace
