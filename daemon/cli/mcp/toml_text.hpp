// Edits one table, [GROUP.NAME], in a TOML file's text. All other lines, and so the comments, stay as they are.
#pragma once

#include "base/json.hpp"

namespace karsa::cli {

struct TomlTable {
  std::string_view group;
  std::string_view name;
};

// Each throws if the text is not TOML, or has a shape that cannot be edited by lines.

// Null if there is none.
json::value read_table(std::string_view text, TomlTable table);
// Applies a merge patch of strings, arrays of strings and objects, and makes the table if need be.
std::string patch_table(std::string_view text, TomlTable table, const json::object& patch);
std::string erase_table(std::string_view text, TomlTable table);

}  // namespace karsa::cli
