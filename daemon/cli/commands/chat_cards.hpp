// The cards in `karsa chat`, and the commands that decide them. The texts returned are ready for the terminal.
#pragma once

#include <set>

#include "cli/command.hpp"

namespace karsa::cli {

class ChatCards {
 public:
  ChatCards(Invocation& invocation, std::string chat) : invocation_(invocation), chat_(std::move(chat)) {}

  static bool is_command(std::string_view word);
  // Takes a message of kind `card`.
  std::string present(JsonView message);
  // Returns the outcome; nothing if that was printed as JSON.
  std::string decide(std::string_view command, std::string_view rest);

 private:
  json::array pending();
  std::string present_pending(JsonView card);

  Invocation& invocation_;
  std::string chat_;
  std::set<std::string> shown_;
};

}  // namespace karsa::cli
