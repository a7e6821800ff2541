#include "features/runs/report.hpp"

#include "features/chat/messages.hpp"

namespace karsa {
namespace {

constexpr size_t kMaxListedHosts = 100;

void record_usage(Transaction& tx, Document& run, const RunReport& report) {
  const auto before = run.frontmatter;
  auto& tokens = run.frontmatter["tokens"].as_object();
  tokens["input"].as_int64() += report.tokens.input;
  tokens["output"].as_int64() += report.tokens.output;
  tokens["cache_read"].as_int64() += report.tokens.cache_read;
  tokens["cache_write"].as_int64() += report.tokens.cache_write;
  if (!report.model.empty()) run.frontmatter["model"] = report.model;
  for (const auto& host : report.hosts) {
    auto& hosts = run.frontmatter.emplace("hosts", json::array{}).first->value().as_array();
    if (hosts.size() < kMaxListedHosts) hosts.emplace_back(host);
  }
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
    tx.db.execute("UPDATE conversation SET wake = ?, session = ? WHERE agent = ? AND chat = ?",
                  {report.session->wake, report.session->id, agent, chat});
  }
  for (const auto& notice : report.notices) post_notice(tx, run.project, chat, notice);
  if (report.activity.empty()) return;
  auto line = get_document(tx.db, run["message_id"].text());
  const auto text = fmt::format("{} · {}", run.id, report.activity);
  if (std::exchange(line.body, text) != text) save_document(tx, line);
}

}  // namespace

void record_report(Transaction& tx, const RunId& id, const RunReport& report) {
  auto run = find_document(tx.db, id.str());
  if (!run) return;
  for (const auto& entry : report.entries) {
    tx.db.execute("INSERT INTO transcript (run, kind, text, created_at) VALUES (?, ?, ?, ?)",
                  {id, name_of(entry.kind), entry.text, entry.at});
  }
  if (!report.entries.empty()) tx.announce(run->project, "karsa/run/logged", json::object{{"run_id", id.str()}});
  record_usage(tx, *run, report);
  if (is_running(*run) && (*run)["chat_id"]) record_in_chat(tx, *run, report);
}

}  // namespace karsa
