// Which secret an app uses for each key that it asks for. Picks are rows and not part of the app's document, so that
// nobody learns of a secret that is not theirs.
#pragma once

#include "api/op.hpp"
#include "store/documents.hpp"

namespace karsa {

// The holder of a pick that serves every agent without one of its own.
inline constexpr std::string_view kEveryAgent = "*";

void declare_pick_ops(Registry& registry);

// `variable` is empty for the model's key.
SecretId pick_of(Database& db, const Document& app, std::string_view variable, std::string_view holder = kEveryAgent);
// The agent's own pick, or else that of an agent that made it, or else the app's; empty if there is none.
SecretId key_for(Database& db, const Document& app, const Document& agent);
// Its id; "picked" if it is another owner's; null if it is empty.
json::value shown_pick(const Call& call, const SecretId& secret);
Document with_picks(const Call& call, Document app);

// Those of the caller's secrets that serve every agent.
void copy_picks(Call& call, const Document& original, const Document& copy);
// All of them, if an agent asked for the call.
void drop_picks_of_others(Call& call, const Document& app);
void drop_model_picks(Transaction& tx, const Document& app);
void drop_persons_picks(Transaction& tx, const ProjectId& project, const UserId& person);

}  // namespace karsa
