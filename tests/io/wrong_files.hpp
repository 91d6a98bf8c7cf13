#pragma once

#include <string>
#include <vector>

namespace weft::test {

/// The start of a file that no loader reads, and what a refusal must say about it.
struct WrongFile {
  std::string bytes;
  std::string words;
};

inline std::string lfs_pointer() {
  return "version https://git-lfs.github.com/spec/v1\noid sha256:" + std::string(64, 'a') +
         "\nsize 90405214\n";
}

inline std::vector<WrongFile> wrong_files() {
  return {{lfs_pointer(), "git lfs pull"},
          {"PK\3\4" + std::string(26, '\0') + "archive/data.pkl", "a PyTorch checkpoint"},
          {"\x80\x02\x8A\x0A\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19.", "a Python pickle"},
          {"<!DOCTYPE html>\n<html lang=\"en\">", "a web page"},
          {"\x1F\x8B\x08 and so on", "unpack it first"},
          {"GGUF\3 and so on", "a GGUF file"},
          {"\x89HDF\r\n\x1A\n and so on", "an HDF5 file"}};
}

}  // namespace weft::test
