#include "features/runs/report.hpp"

#include "features/agents/reach.hpp"
#include "features/approvals/access.hpp"
#include "features/apps/logins.hpp"
#include "features/audit/audit.hpp"
#include "features/chat/messages.hpp"
#include "features/runs/ending.hpp"
#include "features/runs/queue.hpp"
#include "features/usage/budgets.hpp"
#include "features/usage/usage.hpp"
#include "store/masking.hpp"

namespace karsa {
namespace {

constexpr size_t kMaxListedHosts = 100;

void record_traffic(Transaction& tx, Document& run, const RunReport& report) {
  const auto audit = [&](const std::string& host, int64_t times, const char* result) {
    append_audit(tx, run,
                 {.kind = AuditKind::connection,
                  .action = host,
                  .detail = times == 1 ? "" : fmt::format("{} times", times),
                  .result = result});
  };
  for (const auto& [host, times] : report.blocked) audit(host, times, "blocked");
  for (const auto& [host, times] : report.connections) {
    audit(host, times, "ok");
    auto& hosts = run.frontmatter.emplace("hosts", json::array{}).first->value().as_array();
    if (std::ranges::contains(hosts, json::value(host)) || hosts.size() >= kMaxListedHosts) continue;
    hosts.emplace_back(host);
    if (!cause_of(run).outside) remember_host(tx, run.project, host);
  }
}

void record_figures(Transaction& tx, Document& run, const RunReport& report) {
  const auto before = run.frontmatter;
  if (!report.model.empty()) run.frontmatter["model"] = report.model;
  if (report.context_tokens > 0) run.frontmatter["context_tokens"] = report.context_tokens;
  if (report.tokens != Tokens{}) record_usage(tx, run, report.tokens, report.price);
  for (const auto& [request, tokens] : report.settled)
    settle_request(tx, run, request, amount_of(tokens, report.price));
  if (!report.changes.empty()) run.frontmatter["changes"] = report.changes;
  record_traffic(tx, run, report);
  if (run.frontmatter != before) save_document(tx, run);
}

void record_in_chat(Transaction& tx, const Document& run, const RunReport& report) {
  const auto agent = run["user_id"].text();
  const ChatId chat(run["chat_id"].text());
  for (const auto& message : report.steering) {
    tx.db.execute("UPDATE delivery SET run = ? WHERE agent = ? AND chat = ? AND message = ?",
                  {run.id, agent, chat, message});
  }
  if (report.session) {
    tx.db.execute("UPDATE conversation SET wake = ?, session = ? WHERE agent = ? AND thread = ?",
                  {report.session->wake, report.session->id, agent, thread_of(run)});
  }
  for (const auto& notice : report.notices) post_notice(tx, run.project, chat, notice);
  if (report.activity.empty()) return;
  auto line = get_document(tx.db, run["message_id"].text());
  // A marked run's commands are outside text, and every reader of the chat would get the mark.
  const auto text =
      fmt::format("{} · {}", run.id,
                  cause_of(run).outside && !report.activity.ends_with("thinking…") ? "working…" : report.activity);
  if (std::exchange(line.body, text) != text) save_document(tx, line);
}

// The closing line of a run that was ended from outside is there before its last snapshot.
void warn_after_end(Transaction& tx, const Document& run, const std::string& warning) {
  if (!warning.empty() && find_document(tx.db, run["chat_id"].text()))
    post_notice(tx, run.project, ChatId(run["chat_id"].text()), warning);
}

}  // namespace

void record_report(Transaction& tx, const RunId& id, const RunReport& report) {
  auto run = find_document(tx.db, id.str());
  if (!run) return;
  const CauseScope scope(tx, consequence_of(*run));
  for (const auto& entry : report.entries) {
    tx.db.execute("INSERT INTO transcript (run, kind, text, created_at) VALUES (?, ?, ?, ?)",
                  {id, name_of(entry.kind), masked_in(tx.db, run->project, entry.text), entry.at});
  }
  if (!report.entries.empty()) tx.announce(run->project, "karsa/run/logged", json::object{{"run_id", id.str()}});
  record_figures(tx, *run, report);
  if (report.key_rests) rest_key(tx, report.key_rests->first, (*run)["user_id"].text(), report.key_rests->second);
  if (!is_running(*run)) return warn_after_end(tx, *run, report.warning);
  if ((*run)["chat_id"]) record_in_chat(tx, *run, report);
  if (const auto& login = report.failed_login) hold_for_login(tx, *run, login->base_url, login->number);
  for (const auto& host : report.wanted_hosts) ask_for_host(tx, *run, host);
}

}  // namespace karsa
