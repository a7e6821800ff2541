#include "features/tasks/dependencies.hpp"

#include <set>

namespace karsa {
namespace {

constexpr size_t kMaxDependencies = 1000;

// Only a task that others wait for can close a cycle, so the search starts from those.
std::set<std::string> all_waiting_for(Database& db, const Document& task) {
  const auto ids = db.strings(
      "WITH RECURSIVE waiting (id) AS (SELECT ? UNION SELECT task FROM dependency JOIN waiting ON needs = id) SELECT "
      "id FROM waiting",
      {task.id});
  return {ids.begin(), ids.end()};
}

std::vector<Document> dependencies_where(Database& db, const Document& task, std::string_view which, int64_t limit) {
  if (!task["dependencies"]) return {};
  std::vector<Document> found;
  for (auto rows = db.query(
           fmt::format(
               "SELECT id, frontmatter FROM dependency JOIN document ON id = needs WHERE task = ? AND ({}) LIMIT ?",
               which),
           {task.id, limit});
       rows.next();)
    found.push_back({rows.string(0), task.project, "task", parse_json_or_null(rows.text(1)).as_object()});
  return found;
}

}  // namespace

void settle_dependencies(const Call& call, Document& task) {
  const auto named = task["dependencies"].strings();
  if (named.size() > kMaxDependencies)
    fail(Reason::too_large, "a task has at most {} dependencies; gather some under a task between", kMaxDependencies);
  std::set<std::string> waiting;
  json::array ids;
  for (const auto& reference : named) {
    const auto needed = tasks().find(call, reference);
    if (waiting.empty() && needed["dependencies"]) waiting = all_waiting_for(call.tx.db, task);
    if (needed.id == task.id || waiting.contains(needed.id))
      fail(Reason::invalid, "that would be a cycle: {}",
           needed.id == task.id ? "a task cannot depend on itself"
                                : fmt::format("{} waits for {} already", needed.id, task.id));
    if (!std::ranges::contains(ids, json::value(needed.id))) ids.emplace_back(needed.id);
  }
  task.set("dependencies", ids.empty() ? json::value() : json::value(ids));
  store_dependencies(call.tx, task);
}

void store_dependencies(Transaction& tx, const Document& task) {
  tx.db.execute("DELETE FROM dependency WHERE task = ?", {task.id});
  for (const JsonView needed : task["dependencies"].items())
    tx.db.execute("INSERT INTO dependency VALUES (?, ?)", {task.id, needed.text()});
}

void drop_dependencies(Transaction& tx, const Document& task) {
  for (const auto& id : dependants_of(tx.db, task.id)) {
    auto dependant = get_document(tx.db, id.str());
    if (!has_ended(dependant) && status_of(task) != TaskStatus::done)
      fail(Reason::conflict, "{} depends on {}; cancel it or change its dependencies first", id, task.id);
    auto& needed = dependant.frontmatter["dependencies"].as_array();
    needed.erase(std::remove(needed.begin(), needed.end(), json::value(task.id)), needed.end());
    save_document(tx, dependant);
  }
  tx.db.execute("DELETE FROM dependency WHERE task = ?1 OR needs = ?1", {task.id});
}

std::vector<Document> unmet_dependencies(Database& db, const Document& task, int64_t limit) {
  return dependencies_where(db, task, "frontmatter ->> '$.status' != 'done'", limit);
}

bool is_lost(const Document& needed) {
  return status_of(needed) > TaskStatus::done || needed["_waits_for"] == "dependency";
}

std::optional<Document> lost_dependency(Database& db, const Document& task) {
  auto lost = dependencies_where(
      db, task,
      "frontmatter ->> '$.status' IN ('failed', 'cancelled') OR frontmatter ->> '$._waits_for' = 'dependency'", 1);
  return lost.empty() ? std::nullopt : std::optional(std::move(lost.front()));
}

std::vector<TaskId> dependants_of(Database& db, std::string_view task) {
  const auto ids = db.strings("SELECT task FROM dependency WHERE needs = ?", {task});
  return {ids.begin(), ids.end()};
}

}  // namespace karsa
