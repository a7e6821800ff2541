#include "features/runs/chains.hpp"

#include "features/approvals/approvals.hpp"
#include "features/runs/ending.hpp"
#include "features/runs/queue.hpp"
#include "features/tasks/progress.hpp"
#include "features/usage/budgets.hpp"

namespace karsa {
namespace {

constexpr int64_t kMaxHops = 20;
constexpr int64_t kMaxRuns = 100;

struct Chain {
  ChainState state;
  int64_t runs;
  Amount spent;
  int64_t allowances;
};

std::optional<Chain> find_chain(Database& db, const ChainId& id) {
  auto rows = db.query("SELECT state, runs, usd, tokens, allowances FROM chain WHERE id = ?", {id});
  if (!rows.next()) return std::nullopt;
  return Chain{
      enum_named<ChainState>(rows.text(0)).value(), rows.integer(1), {rows.real(2), rows.integer(3)}, rows.integer(4)};
}

void set_state(Transaction& tx, const ChainId& chain, ChainState state) {
  tx.db.execute("UPDATE chain SET state = ? WHERE id = ?", {name_of(state), chain});
}

std::string limit_reached(const Chain& chain, const Document& agent, const Cause& cause) {
  if (cause.hops >= kMaxHops * chain.allowances) return fmt::format("{} hops", cause.hops);
  if (chain.runs >= kMaxRuns * chain.allowances) return fmt::format("{} runs", chain.runs);
  const Amount share{chain.spent.usd / static_cast<double>(chain.allowances), chain.spent.tokens / chain.allowances};
  return chain.spent.tokens > 0 && daily_cap_of(agent).is_reached_by(share)
             ? fmt::format("a day's budget of @{}", agent.slug())
             : "";
}

}  // namespace

void extend_chain(Transaction& tx, const ProjectId& project, Cause& cause) {
  if (!cause.chain) cause.chain = ChainId(new_id("chain"));
  tx.db.execute(
      "INSERT INTO chain (id, project, runs, last_run_at) VALUES (?1, ?2, 1, ?3) ON CONFLICT DO UPDATE SET runs = runs "
      "+ 1, last_run_at = ?3",
      {cause.chain, project, tx.now});
}

ChainState judge_chain(Transaction& tx, const Document& agent, const Cause& cause) {
  const auto chain = cause.chain ? find_chain(tx.db, cause.chain) : std::nullopt;
  if (!chain || chain->state != ChainState::open) return chain ? chain->state : ChainState::open;
  const auto limit = limit_reached(*chain, agent, cause);
  if (limit.empty()) return ChainState::open;
  set_state(tx, cause.chain, ChainState::held);
  const CauseScope scope(tx, cause);
  raise_card(tx, agent,
             {.kind = ApprovalKind::chain,
              .params = {{"chain", cause.chain.str()}},
              .wish = fmt::format("is next in a chain of work that has reached {}", limit),
              .details = fmt::format(
                  "It may be a loop.{} Approving allows as much again; rejecting cancels what is left of it.",
                  cause.run ? fmt::format(" `karsa run show {}` shows its latest run.", cause.run) : "")});
  return ChainState::held;
}

void reopen_chain(Transaction& tx, const ChainId& chain) {
  tx.db.execute("UPDATE chain SET state = 'open', allowances = allowances + 1 WHERE id = ?", {chain});
  release_hold(tx, chain.str());
}

void judge_chains_again(Transaction& tx, const ProjectId& project) {
  for (const auto& id : tx.db.strings("SELECT id FROM chain WHERE project = ? AND state = 'held'", {project})) {
    if (!pending_cards(tx.db, project,
                       field_is("kind", name_of(ApprovalKind::chain)).also(field_is("params.chain", id)))
             .empty())
      continue;
    set_state(tx, ChainId(id), ChainState::open);
    release_hold(tx, id);
  }
}

void cancel_chain(Transaction& tx, const ProjectId& project, const ChainId& chain, const std::string& reason) {
  set_state(tx, chain, ChainState::cancelled);
  // Or the events of these endings would start the loop again, as a new chain.
  const CauseScope scope(tx, {.chain = chain, .person = tx.cause.person});
  withdraw_cards(tx, project, field_is("cause.chain", chain.str()));
  cancel_tasks(tx, project, field_is("_cause.chain", chain.str()), "its chain was cancelled " + reason);
  for (const auto& run : running_in(tx.db, project, field_is("cause.chain", chain.str())))
    finish_run(tx, RunId(run.id), {RunStatus::cancelled, reason});
  // What was held is dropped as it comes up.
  release_hold(tx, chain.str());
}

}  // namespace karsa
