#pragma once

#include "cli/command.hpp"

namespace karsa::cli {

Commands service_commands();
Commands backup_commands();
Commands project_commands();
Commands app_commands();
Commands secret_commands();
Commands agent_commands();
Commands chat_commands();
Commands run_commands();
Commands api_commands();

int exec_in_sandbox(Invocation& invocation);
int chat_interactively(Invocation& invocation);
// The chat that the argument CHAT names.
json::value open_chat(Invocation& invocation);

// Handles by id, such as "@reviewer".
class Handles {
 public:
  explicit Handles(Invocation& invocation) : invocation_(invocation) {}
  const std::string& of(JsonView id);

 private:
  Invocation& invocation_;
  std::map<std::string, std::string, std::less<>> known_;
};

}  // namespace karsa::cli
