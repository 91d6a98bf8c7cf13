#include <doctest/doctest.h>
#include <link.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <span>
#include <thread>
#include <vector>

#include "host/workloads.hpp"

using namespace weft;

namespace {

[[maybe_unused]] int count_mistakes() {
  int mistakes = 0;
  for (const host::Workload& workload : host::all_workloads())
    mistakes += workload.checksum() != workload.expected ? 1 : 0;
  return mistakes;
}

/// Made before any of weft's own statics, and so destroyed after them.
struct LastToEnd {
  ~LastToEnd() {
    if (works) _exit(count_mistakes());
  }
  bool works = false;
} last_to_end;

}  // namespace

// ThreadSanitizer supports neither a fork among threads nor a small stack.
#ifndef WEFT_THREAD_SANITIZER

TEST_CASE("a forked child finishes its kernels, though its parent's threads are gone") {
  REQUIRE(count_mistakes() == 0);
  const pid_t child = fork();
  if (child == 0) {
    alarm(300);  // A hang fails the test, and leaves no process behind.
    _exit(count_mistakes());
  }
  int status = -1;
  REQUIRE(waitpid(child, &status, 0) == child);
  CHECK(status == 0);
  CHECK(count_mistakes() == 0);
}

TEST_CASE("a static object's destructor runs every kind of kernel") {
  REQUIRE(count_mistakes() == 0);
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    alarm(300);
    last_to_end.works = true;
    std::exit(EXIT_FAILURE);
  }
  int status = -1;
  REQUIRE(waitpid(child, &status, 0) == child);
  CHECK(status == 0);
}

TEST_CASE("a child can make tensors though another thread was making some at the fork") {
  const auto make_some = [] { return std::vector(6, ones<float>({2})).size(); };
  make_some();
  const std::jthread other([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) make_some();
  });
  for (int round = 0; round < 200; ++round) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      _exit(static_cast<int>(make_some()));
    }
    int status = -1;
    REQUIRE(waitpid(child, &status, 0) == child);
    REQUIRE(WEXITSTATUS(status) == 6);
  }
}

TEST_CASE("a thread with a small stack runs every kind of kernel") {
  // glibc takes the libraries' thread-local data out of the stack. With Debian's, this is 128 KiB.
  std::size_t bytes = std::size_t{67} * 1024;
  const auto add_local_data = [](dl_phdr_info* library, std::size_t /*size*/, void* total) {
    for (const auto& segment : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
      if (segment.p_type == PT_TLS) *static_cast<std::size_t*>(total) += segment.p_memsz;
    }
    return 0;
  };
  dl_iterate_phdr(add_local_data, &bytes);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  REQUIRE(pthread_attr_setstacksize(&attributes, std::max(bytes, std::size_t{128} * 1024)) == 0);
  int mistakes = -1;
  const auto work = [](void* result) -> void* {
    *static_cast<int*>(result) = count_mistakes();
    return nullptr;
  };
  pthread_t thread{};
  REQUIRE(pthread_create(&thread, &attributes, work, &mistakes) == 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
  CHECK(mistakes == 0);
}

#endif

TEST_CASE("a team that loses to one thread rests, for ever longer, and one that gains does not") {
  using namespace std::chrono_literals;
  detail::TeamAccount account;
  auto now = detail::TeamAccount::Clock::time_point{} + 1h;
  const auto run_kernel = [&](std::chrono::microseconds takes) {
    account.book(now, now + takes, 40us);
    now += takes;
  };
  const auto earn = [&] {
    for (int i = 0; i < 1000; ++i) run_kernel(20us);
  };
  earn();
  run_kernel(4ms);
  CHECK_FALSE(account.rests_at(now));

  while (!account.rests_at(now)) run_kernel(4ms);
  CHECK_FALSE(account.rests_at(now + 50ms));
  now += 50ms;
  run_kernel(4ms);
  CHECK(account.rests_at(now + 50ms));

  now += 1s;
  earn();
  while (!account.rests_at(now)) run_kernel(4ms);
  CHECK_FALSE(account.rests_at(now + 50ms));
}
