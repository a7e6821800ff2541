// All the work that follows from one beginning. Its limits bring loops of any shape to rest.
#pragma once

#include <boost/describe/enum.hpp>
#include "store/documents.hpp"

namespace karsa {

BOOST_DEFINE_ENUM_CLASS(ChainState, open, held, cancelled)

// Counts one more run. A cause without a chain starts one.
void extend_chain(Transaction& tx, const ProjectId& project, Cause& cause);
// Whether the chain may start more work for this agent. On reaching a limit, it is held behind one card.
ChainState judge_chain(Transaction& tx, const Document& agent, const Cause& cause);
// Gives it as much again.
void reopen_chain(Transaction& tx, const ChainId& chain);
// For chains whose card has gone with its agent, its person or its grant: their next work raises another.
void judge_chains_again(Transaction& tx, const ProjectId& project);
void cancel_chain(Transaction& tx, const ProjectId& project, const ChainId& chain, const std::string& reason);

}  // namespace karsa
