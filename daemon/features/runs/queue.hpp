// What decides whether waiting work of any kind may start: places on the server, pauses and holds.
#pragma once

#include "store/documents.hpp"

namespace karsa {

// The cap on turns across the server. Those beyond it wait.
void admit_turns(Transaction& tx, int64_t at_most);
int64_t free_turns(Database& db);
// Tasks leave some places to chat.
int64_t free_turns_for_tasks(Database& db);
bool is_stopping(Database& db);
bool is_paused(Database& db, const ProjectId& project);

// For every agent: chat first, and those who have waited longest first.
void start_waiting_work(Transaction& tx);

// What keeps work that no person has just asked for from starting.
struct Obstacle {
  std::string hold;          // the id of a chain, of a login, or of an agent whose budget is spent
  bool is_for_good = false;  // its chain was cancelled
};
std::optional<Obstacle> find_obstacle(Transaction& tx, const Document& agent, const Cause& cause);
// Lets what waited on this id try again.
void release_hold(Transaction& tx, std::string_view id);

// After a provider's rate or usage limit. Tasks that need the key wait until then; with no key, those of the agent.
void rest_key(Transaction& tx, const SecretId& key, std::string_view agent, Time until);
std::optional<Time> key_rests_until(Database& db, const Document& agent);

}  // namespace karsa
