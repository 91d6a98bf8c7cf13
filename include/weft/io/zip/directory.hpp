#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <weft/io/blob.hpp>
#include <weft/io/little_endian.hpp>
#include <weft/io/members.hpp>
#include <weft/io/zip/format.hpp>

namespace weft::detail::zip {

/// Room for max_members names of 200 bytes.
inline constexpr Index max_directory_bytes = Index{1} << 28;

/// Reads one record's fields in order.
class Record {
 public:
  Record(ByteSource& input, std::string_view signature, std::string_view what)
      : input_(input), what_(what) {
    if (text(std::ssize(signature)) != signature) {
      input.refuse("corrupt archive: ", what, " is not where it should be");
    }
  }

  Index number(Index bytes) { return read_little_endian(input_, bytes, what_); }
  std::string text(Index bytes) { return input_.read_text(bytes, what_); }
  void skip(Index bytes) { text(bytes); }

 private:
  ByteSource& input_;
  std::string_view what_;
};

struct DirectoryPlace {
  Index count = 0;
  Index size = 0;
  Index offset = 0;
};

/// The end record is followed by a comment of up to 64 KiB, and so must be searched for.
inline Index find_end_record(const BlobPtr& file) {
  const Index length = std::min(file->size(), end_bytes + max16);
  const Index start = file->size() - length;
  const std::string tail = BlobReader(file->label(), file, start, length).read_text(length, "");
  for (Index at = length - end_bytes; at >= 0; --at) {
    const std::string_view record = std::string_view(tail).substr(static_cast<std::size_t>(at));
    const Index comment = std::ssize(record) - end_bytes;
    if (record.starts_with(end_signature) &&
        record.substr(end_bytes - 2, 2) == little_endian(comment, 2)) {
      return start + at;
    }
  }
  const std::string magic = BlobReader(file).read_text(std::min<Index>(file->size(), 2), "");
  file->refuse(std::string_view("PK").starts_with(magic)
                   ? "truncated: the archive has no end record"
                   : "not a zip archive");
}

/// The part that both kinds of end record share, at different widths.
inline DirectoryPlace read_place(Record& record, const Blob& file, Index disk_bytes,
                                 Index count_bytes, Index size_bytes) {
  if (record.number(disk_bytes) != 0) file.refuse("is one part of a split archive");
  record.skip(disk_bytes + count_bytes);
  return {record.number(count_bytes), record.number(size_bytes), record.number(size_bytes)};
}

inline DirectoryPlace find_directory(const BlobPtr& file) {
  const Index end = find_end_record(file);
  if (end >= locator_bytes) {
    BlobReader locator(file->label(), file, end - locator_bytes, locator_bytes);
    if (locator.read_text(8, "").starts_with(locator_signature)) {
      const Index offset = read_little_endian(locator, 8, "the ZIP64 locator");
      BlobReader input(file->label(), file, offset, end64_bytes);
      Record record(input, end64_signature, "the ZIP64 end record");
      record.skip(12);  // Its own size, and two versions.
      return read_place(record, *file, 4, 8, 8);
    }
  }
  BlobReader input(file->label(), file, end, end_bytes);
  Record record(input, end_signature, "the end record");
  return read_place(record, *file, 2, 2, 4);
}

/// Replaces the numbers that did not fit by those in the ZIP64 field.
inline void apply_zip64(Entry& entry, std::string_view extra_fields, const std::string& label) {
  constexpr std::string_view what = "an extra field";
  BlobReader input(open_bytes(label, extra_fields));
  while (input.remaining() >= 4) {
    const Index kind = read_little_endian(input, 2, what);
    const std::string content = input.read_text(read_little_endian(input, 2, what), what);
    if (kind != zip64_field) continue;
    BlobReader field(open_bytes(label, content));
    for (Index* number : {&entry.size, &entry.packed_size, &entry.offset}) {
      if (*number == max32) *number = read_little_endian(field, 8, "a ZIP64 field");
    }
  }
}

inline Entry read_entry(ByteSource& directory) {
  Record record(directory, directory_signature, "a directory entry");
  Entry entry;
  record.skip(4);  // Two versions.
  entry.flags = record.number(2);
  entry.method = record.number(2);
  record.skip(4);  // Time and date.
  entry.checksum = record.number(4);
  entry.packed_size = record.number(4);
  entry.size = record.number(4);
  const Index name_bytes = record.number(2);
  const Index extra_bytes = record.number(2);
  const Index comment_bytes = record.number(2);
  record.skip(8);  // Disk and attributes.
  entry.offset = record.number(4);
  entry.name = record.text(name_bytes);
  apply_zip64(entry, record.text(extra_bytes), directory.label());
  record.skip(comment_bytes);
  return entry;
}

/// Gives each entry its limit. Members that shared bytes would let a small file fill any memory.
inline void separate(std::vector<Entry>& entries, Index directory_offset, const Blob& file) {
  std::vector<Entry*> last_first;
  last_first.reserve(entries.size());
  for (Entry& entry : entries) last_first.push_back(&entry);
  std::sort(last_first.begin(), last_first.end(),
            [](const Entry* a, const Entry* b) { return a->offset > b->offset; });
  Index limit = directory_offset;
  for (Entry* entry : last_first) {
    if (entry->offset > limit || entry->packed_size > limit - entry->offset - local_bytes) {
      file.refuse("corrupt archive: ", quoted_name(entry->name),
                  " overlaps another member or the directory");
    }
    entry->limit = limit;
    limit = entry->offset;
  }
}

inline std::vector<Entry> read_directory(const BlobPtr& file) {
  const DirectoryPlace place = find_directory(file);
  if (place.count > max_members) {
    file->refuse("its ", place.count, " members are over the limit of ", max_members);
  }
  if (place.size > max_directory_bytes) {
    file->refuse("its directory of ", place.size, " bytes is over the limit of 256 MiB");
  }
  const std::string bytes =
      BlobReader(file->label(), file, place.offset, place.size).read_text(place.size, "");
  BlobReader directory(open_bytes(file->label(), bytes));
  std::vector<Entry> entries;
  while (std::ssize(entries) < place.count) entries.push_back(read_entry(directory));
  if (directory.remaining() > 0) {
    file->refuse("corrupt archive: its directory holds more than its ", place.count, " entries");
  }
  separate(entries, place.offset, *file);
  return entries;
}

}  // namespace weft::detail::zip
