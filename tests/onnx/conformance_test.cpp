// The ONNX project's own cases, and the list of operators in the manual.

#include <doctest/doctest.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <set>
#include <sstream>
#include <string>
#include <utility>

#include <weft/onnx/table.hpp>

#include "graph/custom_operators.hpp"
#include "onnx/conformance.hpp"
#include "onnx/scripts.hpp"

namespace {

using weft::test::CaseResult;
namespace fs = std::filesystem;

struct Tally {
  int passed = 0;
  int total = 0;
};

/// Fails for each case that is neither passed nor refused by name.
Tally checked(const fs::path& folder, bool lists_refusals = false) {
  INFO("the cases are expected in " << folder.string());
  REQUIRE(fs::is_directory(folder));
  Tally tally;
  for (const auto& [name, verdict, reason] : weft::test::run_cases(folder)) {
    if (verdict == CaseResult::Verdict::wrong) FAIL_CHECK(name << ": " << reason);
    if (verdict == CaseResult::Verdict::refused && lists_refusals)
      std::cout << name << ": " << reason << '\n';
    tally.passed += verdict == CaseResult::Verdict::passed ? 1 : 0;
    ++tally.total;
  }
  std::cout << folder.string() << ": " << tally.passed << " of " << tally.total << " pass\n";
  return tally;
}

/// The script must write more than `floor` cases, and none may be refused.
void check_all_cases_of(const std::string& script, int floor) {
  const weft::test::ScratchFolder folder;
  weft::test::run_script(script, folder);
  const Tally tally = checked(folder.path(), true);
  CHECK(tally.total > floor);
  CHECK(tally.passed == tally.total);
}

/// Of Debian's package libonnx-testdata.
fs::path packaged_cases() {
  const char* const chosen = std::getenv("WEFT_ONNX_TESTDATA");
  return chosen != nullptr ? chosen : "/usr/share/libonnx-testdata/data";
}

}  // namespace

TEST_CASE("conformance: node cases") { CHECK(checked(packaged_cases() / "node").passed >= 650); }

TEST_CASE("conformance: models from PyTorch") {
  const int converted = checked(packaged_cases() / "pytorch-converted").passed;
  CHECK(converted + checked(packaged_cases() / "pytorch-operator").passed >= 100);
}

TEST_CASE("conformance: simple models") {
  CHECK(checked(packaged_cases() / "simple").passed >= 10);
}

TEST_CASE("conformance: combinations that ONNX's cases lack, against ONNX Runtime") {
  check_all_cases_of("runtime_cases.py", 100);
}

TEST_CASE("conformance: ONNX Runtime's own operators") {
  check_all_cases_of("contrib_cases.py", 110);
}

TEST_CASE("conformance: NaN, large integers, odd padding and empty batches") {
  check_all_cases_of("edge_cases.py", 50);
}

TEST_CASE("graphs that 0.1 saved give the same values") {
  using namespace weft::arrays;
  static Log log;
  weft::add_loader("test.pair", [](auto /*bytes*/) { return SumAndDifference{&log}; });
  weft::add_loader("test.scale", [](auto bytes) { return Scale{static_cast<int>(bytes[0])}; });
  const weft::test::ScratchFolder folder;
  weft::test::run_script("saved_cases.py", folder);
  CHECK(checked(folder.path(), true).passed == 4);
}

// docs/onnx.md has the command.
TEST_CASE("conformance: cases of the onnx package" * doctest::skip()) {
  const char* const folder = std::getenv("WEFT_ONNX_CASES");
  REQUIRE(folder != nullptr);
  CHECK(checked(folder, true).passed >= 850);
}

TEST_CASE("the manual lists exactly the supported operators") {
  namespace onnx = weft::detail::onnx;
  for (const auto& [heading, table] :
       {std::pair("## Operators", &onnx::standard_operators()),
        std::pair("### ONNX Runtime's own", &onnx::contrib_operators())}) {
    std::ifstream manual(fs::path(__FILE__).parent_path() / "../../docs/onnx.md");
    REQUIRE(manual.is_open());
    std::set<std::string> listed;
    bool is_in_section = false;
    for (std::string line; std::getline(manual, line);) {
      if (line.starts_with("#")) is_in_section = line == heading;
      if (!is_in_section || !line.starts_with("| ") || line.starts_with("| family")) continue;
      std::ranges::replace(line, ',', ' ');
      std::istringstream names(line.substr(line.find('|', 1) + 1));
      for (std::string name; names >> name && name != "|";) listed.insert(name);
    }
    for (const auto& [name, entry] : table->entries)
      CHECK_MESSAGE(listed.erase(name) == 1, name << " is not listed");
    for (const std::string& name : listed) FAIL_CHECK(name << " is not supported");
  }
}
