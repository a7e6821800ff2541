// Text that is safe to show on a terminal, whoever wrote it.
#pragma once

#include <string>
#include <string_view>

namespace karsa {

// With every control character but newline and tab, and every sign that reorders text, made visible.
// In JSON those occur only inside strings, where the escapes mean the same.
std::string printable(std::string_view text);
// The same, on one line and at most `columns` wide.
std::string one_line(std::string_view text, size_t columns);
size_t width_of(std::string_view text);

}  // namespace karsa
