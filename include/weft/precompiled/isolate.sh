#!/bin/sh
# Usage: isolate.sh OBJDUMP OBJCOPY PREFIX BUILD...
# Lets one program hold a unit that was compiled for several instruction sets. There is a BUILD for
# each set of choice.cpp: SET=OBJECT, or SET= where the object of an earlier SET stands in.
#
# A linker keeps one copy of each inline function, and might take the AVX-512 one for a processor
# that has none. So PREFIX.SET.o gets names of its own for all code, and for all data that leads to
# code, such as vtables. Other data keeps its names, and so the program has one copy of weft's
# state. PREFIX.cpp gives the entry points their names back, as jumps to the chosen build.
set -eu
export LC_ALL=C # objdump translates its headings.
objdump=$1 objcopy=$2 prefix=$3
shift 3

# Reads `objdump -t -r`, and prints the symbols that need names of their own.
own_symbols() {
  awk '
    /^SYMBOL TABLE/ { in_table = 1; next }
    /^RELOCATION RECORDS FOR/ { in_table = 0; from = substr($4, 2, length($4) - 3); next }
    in_table && split($0, halves, "\t") == 2 {
      section = substr(halves[1], 26)
      if (section == "*UND*") next
      section_of[$NF] = section
      if (section ~ /^\.text/) leads_to_code[section] = 1
      # A group of constructors is known by a local symbol.
      if (section == ".group") print $NF
      else if (substr($0, 18, 1) != "l") exported[$NF] = 1
    }
    !in_table && from ~ /^\.t?data/ && NF == 3 {
      target = $3
      sub(/[-+]0x[0-9a-f]*$/, "", target)
      source_of[++links] = from
      target_of[links] = target in section_of ? section_of[target] : target
    }
    END {
      do {
        grew = 0
        for (k = 1; k <= links; ++k) {
          if (target_of[k] in leads_to_code && !(source_of[k] in leads_to_code))
            grew = leads_to_code[source_of[k]] = 1
        }
      } while (grew)
      for (name in exported) if (section_of[name] in leads_to_code) print name
    }'
}

# Reads the same, and prints the functions that are not inline, or that core/linkage.hpp tags.
entry_points() {
  awk '/^RELOCATION RECORDS FOR/ { exit }
    $3 == "F" && ($2 == "g" || ($2 == "w" && $NF ~ /^_ZN4weft[0-9A-Za-z_]*B8instance/)) { print $NF }'
}

sets='' builds=0
: >"$prefix.entries"
for build; do
  set=${build%%=*} object=${build#*=}
  sets="$sets $set"
  [ -n "$object" ] || continue
  "$objdump" -t -r "$object" >"$prefix.table"
  own_symbols <"$prefix.table" | sed "s/.*/& &.$set/" >"$prefix.names"
  # Only the first build may run at start-up, and it sets up the globals of all.
  start_up=--remove-section='.init_array*'
  [ "$builds" -gt 0 ] || start_up=
  "$objcopy" --redefine-syms="$prefix.names" ${start_up:+"$start_up"} "$object" "$prefix.$set.o"
  entry_points <"$prefix.table" >>"$prefix.entries"
  builds=$((builds + 1))
done

# A template's instance that only some builds have is none that a header promises.
sort "$prefix.entries" | uniq -c | awk -v builds="$builds" -v sets="$sets" '
  function line(text) { print "    \"" text "\\n\"" }
  BEGIN { count = split(sets, set); print "asm("; line(".pushsection .text") }
  $1 == builds {
    line(".weak " $2 "; .hidden " $2 "; .type " $2 ", @function; .p2align 4")
    line($2 ": endbr64; movsbl weft_instruction_set(%rip), %r11d")
    for (k = count; k >= 1; --k) {
      if (k == 1 || set[k] != set[k - 1]) line("cmp $" k - 1 ", %r11d; jge " $2 "." set[k] "@PLT")
    }
    line("jmp weft_refuse_instruction_set; .size " $2 ", . - " $2)
  }
  END { line(".popsection"); print ");" }' >"$prefix.cpp"
rm "$prefix.entries" "$prefix.table" "$prefix.names"
