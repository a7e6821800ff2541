// Runs and their transcripts.
#pragma once

#include "features/collections/collection.hpp"

namespace karsa {

BOOST_DEFINE_ENUM_CLASS(RunStatus, running, completed, failed, interrupted, cancelled)
// A turn in a chat, or a person's `karsa agent exec`.
BOOST_DEFINE_ENUM_CLASS(Trigger, chat, exec)
BOOST_DEFINE_ENUM_CLASS(EntryKind, prompt, thinking, text, tool, output, diagnostic, notice)

const Collection& runs();
void declare_run_ops(Registry& registry);

Document blank_run(const Document& agent, Trigger trigger);
inline bool is_running(const Document& run) { return run["status"] == name_of(RunStatus::running); }

}  // namespace karsa
