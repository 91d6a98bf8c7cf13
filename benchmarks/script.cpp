#include "script.hpp"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <stdexcept>
#include <system_error>
#include <utility>

namespace bench {
namespace {

namespace fs = std::filesystem;

/// A temporary folder for the files that pass between this program and a script.
struct Exchange {
  Exchange() {
    std::string pattern = fs::temp_directory_path() / "weft-bench-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot create " + pattern);
    folder = pattern;
  }
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  ~Exchange() {
    std::error_code ignored;
    fs::remove_all(folder, ignored);
  }

  fs::path numbered(const std::string& stem, std::size_t i) const {
    return folder / (stem + std::to_string(i));
  }

  fs::path folder;
};

void write_floats(const fs::path& path, const Buffer& values) {
  std::ofstream file(path, std::ios::binary);
  file.write(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float));
  if (!file.flush()) throw std::runtime_error("cannot write " + path.string());
}

Buffer read_floats(const fs::path& path) {
  Buffer values(fs::file_size(path) / sizeof(float));
  std::ifstream file(path, std::ios::binary);
  file.read(reinterpret_cast<char*>(values.data()), values.size() * sizeof(float));
  if (!file) throw std::runtime_error("cannot read " + path.string());
  return values;
}

std::string shape_text(const Extents& shape) {
  std::string text;
  for (const Index extent : shape) text += std::to_string(extent) + ' ';
  return text;
}

}  // namespace

Script::Script(fs::path python, fs::path file)
    : python_(std::move(python)), file_(std::move(file)) {
  const Exchange exchange;
  execute({exchange.folder});
  std::ifstream description(exchange.folder / "description");
  std::getline(description, name);
  std::getline(description, remarks);
  for (std::string workload; description >> workload;) workloads.insert(workload);
  if (workloads.empty()) throw std::runtime_error(file_.string() + " names no workload");
}

Script::Outcome Script::run(const Workload& workload, const std::vector<Input>& inputs, int threads,
                            int repetitions) const {
  const Exchange exchange;
  std::vector<std::string> arguments{exchange.folder, workload.name, std::to_string(threads),
                                     std::to_string(repetitions)};
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    write_floats(exchange.numbered("input", i), inputs[i].values);
    arguments.push_back(shape_text(inputs[i].shape));
  }
  execute(std::move(arguments));

  Outcome outcome;
  for (std::size_t i = 0; fs::exists(exchange.numbered("result", i)); ++i) {
    outcome.results.push_back(read_floats(exchange.numbered("result", i)));
  }
  if (!(std::ifstream(exchange.folder / "microseconds") >> outcome.microseconds)) {
    throw std::runtime_error(workload.name + ": " + name + " reported no time");
  }
  return outcome;
}

void Script::execute(std::vector<std::string> arguments) const {
  // With -E and -s, the user's own packages cannot stand in for the installed ones.
  arguments.insert(arguments.begin(), {python_.string(), "-E", "-s", file_.string()});
  std::vector<char*> argv(arguments.size() + 1);
  for (std::size_t i = 0; i < arguments.size(); ++i) argv[i] = arguments[i].data();

  pid_t child = 0;
  if (const int error = posix_spawn(&child, argv[0], nullptr, nullptr, argv.data(), environ)) {
    throw std::system_error(error, std::generic_category(), python_.string());
  }
  int status = 0;
  if (waitpid(child, &status, 0) != child || status != 0) {
    throw std::runtime_error(file_.string() + " failed");
  }
}

}  // namespace bench
