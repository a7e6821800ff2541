// karsa run diff, karsa run undo
#pragma once

#include "cli/command.hpp"

namespace karsa::cli {

int show_run_diff(Invocation& invocation);
int undo_run(Invocation& invocation);
// Of a run's `changes` field.
std::string changes_in_brief(JsonView changes);

}  // namespace karsa::cli
