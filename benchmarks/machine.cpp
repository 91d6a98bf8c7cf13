#include "machine.hpp"

#include <cblas.h>
#include <link.h>
#ifdef _OPENMP
#include <omp.h>
#endif

#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>
#include <stdexcept>

namespace bench {
namespace {

std::string processor() {
  std::ifstream info("/proc/cpuinfo");
  std::string family;
  for (std::string line; std::getline(info, line);) {
    const auto value = [&] { return line.substr(line.find(": ") + 2); };
    if (line.starts_with("cpu family")) family = " (family " + value() + ")";
    if (line.starts_with("model name")) return value() + family;
  }
  return "unknown";
}

/// The files behind the loaded OpenMP runtimes. Conda may give LLVM's the name of GCC's.
std::set<std::filesystem::path> openmp_runtimes() {
  std::set<std::filesystem::path> runtimes;
  const auto visit = [](dl_phdr_info* library, std::size_t /*size*/, void* found) {
    const std::string name = std::filesystem::path(library->dlpi_name).filename();
    if (name.starts_with("libgomp") || name.starts_with("libomp.") || name.starts_with("libiomp")) {
      static_cast<decltype(runtimes)*>(found)->insert(
          std::filesystem::canonical(library->dlpi_name));
    }
    return 0;
  };
  dl_iterate_phdr(visit, &runtimes);
  return runtimes;
}

}  // namespace

std::string describe_machine() {
  std::ostringstream text;
  text << "- Processor: " << processor() << '\n';
#ifdef __clang__
  text << "- Compiler: " << __VERSION__ << '\n';
#else
  text << "- Compiler: GCC " << __VERSION__ << '\n';
#endif
  text << "- BLAS: " << openblas_get_config() << "; kernel " << openblas_get_corename() << '\n';
  for (const auto& runtime : openmp_runtimes()) {
    text << "- OpenMP runtime: " << runtime.filename().string() << '\n';
  }
  return text.str();
}

void require_one_thread_pool() {
  if (openmp_runtimes().size() > 1) throw std::runtime_error("several OpenMP runtimes are loaded");
  if (openblas_get_parallel() == OPENBLAS_THREAD) {
    throw std::runtime_error("this OpenBLAS has threads of its own; link its OpenMP build");
  }
}

std::vector<int> default_thread_counts() {
#ifdef _OPENMP
  if (omp_get_max_threads() > 1) return {1, omp_get_max_threads()};
#endif
  return {1};
}

void use_threads(int count) {
#ifdef _OPENMP
  omp_set_num_threads(count);
#endif
  openblas_set_num_threads(count);
}

}  // namespace bench
