#pragma once

#include <cstddef>
#include <unordered_map>
#include <vector>

// Sets and maps keyed by address. All rest on one type of hash table, since each further type would
// cost a program with graphs a hundred more functions to compile.
namespace weft::detail {

/// Numbers addresses from zero, in the order they were added.
class AddressSet {
 public:
  static constexpr std::size_t absent = static_cast<std::size_t>(-1);

  [[gnu::noinline]] AddressSet() = default;
  [[gnu::noinline]] AddressSet(AddressSet&&) noexcept = default;
  [[gnu::noinline]] AddressSet& operator=(AddressSet&&) noexcept = default;
  [[gnu::noinline]] ~AddressSet() = default;

  /// Its number, which it is given if it is new.
  [[gnu::noinline]] std::size_t number(const void* address) {
    return numbers_.try_emplace(address, size()).first->second;
  }
  /// Returns whether it is new.
  bool insert(const void* address) {
    const std::size_t next = size();
    return number(address) == next;
  }

  [[gnu::noinline]] std::size_t find(const void* address) const {
    const auto found = numbers_.find(address);
    return found == numbers_.end() ? absent : found->second;
  }
  bool contains(const void* address) const { return find(address) != absent; }
  std::size_t size() const { return numbers_.size(); }
  bool empty() const { return numbers_.empty(); }
  [[gnu::noinline]] void reserve(std::size_t count) { numbers_.reserve(2 * count); }

 private:
  std::unordered_map<const void*, std::size_t> numbers_;
};

/// As in a std::vector, adding an entry may move the others.
template <class T>
class AddressMap {
 public:
  [[gnu::noinline]] T& operator[](const void* address) {
    const std::size_t number = addresses_.number(address);
    if (number >= values_.size()) values_.resize(number + 1);
    return values_[number];
  }

  /// Null if it has no entry.
  const T* find(const void* address) const {
    const std::size_t number = addresses_.find(address);
    return number < values_.size() ? &values_[number] : nullptr;
  }
  T value_or(const void* address, const T& otherwise) const {
    const T* const found = find(address);
    return found != nullptr ? *found : otherwise;
  }
  bool contains(const void* address) const { return find(address) != nullptr; }
  bool empty() const { return values_.empty(); }
  void reserve(std::size_t count) { addresses_.reserve(count); }

 private:
  AddressSet addresses_;
  std::vector<T> values_;
};

}  // namespace weft::detail
