// The `subscriber` collection: what an event or a timer sets off.
#pragma once

#include "features/collections/collection.hpp"

namespace karsa {

BOOST_DEFINE_ENUM_CLASS(Notify, chat, task)
BOOST_DEFINE_ENUM_CLASS(RunMode, running, paused)

const Collection& subscribers();

inline bool is_listening(const Document& subscriber) { return subscriber["run_mode"] == name_of(RunMode::running); }
// One of the two that every agent has.
Document own_subscriber(Database& db, const Document& agent, Notify notify);
// Makes those two, or has them follow the agent's handle and runner.
void align_subscribers(Transaction& tx, const Document& agent);
// Those that wake the agent, and those that it made.
void delete_subscribers(Transaction& tx, const Document& agent);
void delete_subscriber(Transaction& tx, const Document& subscriber);

}  // namespace karsa
