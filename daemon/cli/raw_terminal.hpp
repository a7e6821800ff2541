// While one of these lives, keys arrive as they are pressed. The terminal is put back even if a signal ends the
// program.
#pragma once

#include <string_view>

namespace karsa::cli {

class RawTerminal {
 public:
  // The escape sequences that set the screen up and undo that. The second must outlive this.
  RawTerminal(std::string_view entering, std::string_view leaving);
  RawTerminal(const RawTerminal&) = delete;
  ~RawTerminal();
};

}  // namespace karsa::cli
