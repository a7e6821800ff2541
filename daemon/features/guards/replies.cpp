#include "features/guards/replies.hpp"

#include "features/agents/agents.hpp"
#include "features/channels/members.hpp"
#include "features/guards/credentials.hpp"
#include "features/runs/runs.hpp"

namespace karsa {

std::string fit_to_post(Database& db, const Document& run, std::string words) {
  auto masked = mask_credentials(words);
  if (masked == words || !cause_of(run).authors.empty()) return masked;
  const auto chat = find_document(db, run["chat_id"].text());
  if (chat && is_channel(*chat)) return masked;
  const auto agent = find_document(db, run["user_id"].text());
  return agent && runs_commands(db, *agent) ? std::move(words) : std::move(masked);
}

}  // namespace karsa
