#pragma once

#include "cli/command.hpp"

namespace karsa::cli {

Commands chat_commands();
Commands today_commands();
Commands inbox_commands();
Commands approval_commands();
Commands task_commands();
Commands task_calendar_commands();
Commands top_commands();
Commands project_commands();
Commands app_commands();
Commands agent_commands();
Commands agent_folder_commands();
Commands agent_rights_commands();
Commands skill_commands();
Commands workspace_commands();
Commands peer_commands();
Commands team_commands();
Commands mail_commands();
Commands review_commands();
Commands harness_commands();
Commands memory_commands();
Commands run_commands();
Commands usage_commands();
Commands audit_commands();
Commands file_commands();
Commands notify_commands();
Commands secret_commands();
Commands connection_commands();
Commands telegram_commands();
Commands github_commands();
Commands event_commands();
Commands fn_commands();
Commands subscriber_commands();
Commands ingress_commands();
Commands sql_commands();
Commands service_commands();
Commands system_commands();
Commands backup_commands();
Commands api_commands();
Commands access_commands();
Commands channel_commands();
Commands image_commands();
Commands mcp_commands();

int exec_in_sandbox(Invocation& invocation);
int chat_interactively(Invocation& invocation);
// The chat that the argument CHAT names.
json::value open_chat(Invocation& invocation);

// Marks the person's notifications from a chat as read.
void mark_chat_read(Invocation& invocation, std::string_view chat);
// With a feed, it goes on until the run ends.
void print_transcript(Invocation& invocation, const std::string& run, EventFeed* feed);
// The caller's own user id.
std::string caller_id(Invocation& invocation);

// Handles by id, such as "@reviewer" or "fn inbox".
class Handles {
 public:
  explicit Handles(Invocation& invocation) : invocation_(invocation) {}
  const std::string& of(JsonView id);

 private:
  Invocation& invocation_;
  std::map<std::string, std::string, std::less<>> known_;
};

}  // namespace karsa::cli
