// Runs and their transcripts.
#pragma once

#include "base/enums.hpp"
#include "features/collections/collection.hpp"

namespace karsa {

BOOST_DEFINE_ENUM_CLASS(RunStatus, running, completed, failed, interrupted, cancelled)
// A turn in a chat, a turn on a task, a person's `karsa agent exec`, or a call of a fn.
BOOST_DEFINE_ENUM_CLASS(Trigger, chat, task, exec, fn)
BOOST_DEFINE_ENUM_CLASS(EntryKind, prompt, thinking, text, tool, output, diagnostic, notice)

struct Outcome {
  RunStatus status = RunStatus::failed;
  std::string text;       // the reply, or the cause and the fix
  bool is_final = false;  // no retry is allowed; of an interruption, that Karsa itself is not stopping
};

const Collection& runs();
void declare_run_ops(Registry& registry);

// Stores a run with these further fields, as one more of its cause's chain.
Document begin_run(Transaction& tx, const Document& agent, Trigger trigger, Cause cause, json::object fields = {},
                   std::string id = new_id("exec"));
inline bool is_running(const Document& run) { return run["status"] == name_of(RunStatus::running); }
inline Cause cause_of(const Document& run) { return cause_from(run["cause"]); }
// The cause of what the run brings about.
Cause consequence_of(const Document& run);
// The task, fn or chat that it belongs to; empty if it has none.
inline std::string_view thread_of(const Document& run) {
  return (run["task_id"] ? run["task_id"] : run["fn_id"] ? run["fn_id"] : run["chat_id"]).text();
}
std::vector<Document> running_in(Database& db, const ProjectId& project, const Condition& which = {});
// Gives a run and its conversation the outside mark.
void mark_run(Transaction& tx, const RunId& id, std::string_view source);

}  // namespace karsa
