#include "store/documents.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "store/masking.hpp"

namespace karsa {
namespace {

constexpr std::string_view kSelect = "SELECT id, project, collection, frontmatter, body FROM document";

Document document_in(const Rows& row) {
  return {row.string(0), ProjectId(row.text(1)), row.string(2), std::move(parse_json_or_null(row.text(3)).as_object()),
          row.string(4)};
}

SqlValue slug_of(const Document& document) {
  return document["_slug"] ? SqlValue(document["_slug"].text()) : SqlValue(nullptr);
}

void require_free_slug(Database& db, const Document& document) {
  if (!document["_slug"]) return;
  if (db.integer("SELECT 1 FROM document WHERE project = ? AND collection = ? AND slug = ? AND id != ?",
                 {document.project, document.collection, slug_of(document), document.id}) != 0) {
    fail(Reason::conflict, "another {} is called '{}'; choose a different name", document.collection, document.slug());
  }
}

// These hold what runs have said and printed.
void mask_secrets(Database& db, Document& document, const UserId& writer) {
  const auto hidden = [&](std::string text) {
    const bool is_from_a_project = document.collection == "notification" && document["project_id"];
    return masked_in(db, is_from_a_project ? ProjectId(document["project_id"].text()) : document.project,
                     std::move(text), writer);
  };
  if (is_one_of(document.collection, {"message", "notification", "review"}))
    document.body = hidden(std::move(document.body));
  if (!is_one_of(document.collection, {"run", "task", "notification"})) return;
  for (const auto* field : {"error", "reason", "title"}) {
    if (document[field]) document.frontmatter[field] = hidden(document[field].string());
  }
}

void emit(Transaction& tx, const Document& document, std::string_view change) {
  const auto project = document.collection == "project" ? ProjectId(document.id) : document.project;
  auto payload = to_json(document);
  // Every member reads events, and a secret's id is for its owner.
  if (is_one_of(document.collection, {"connection", "ingress"}))
    payload.at("frontmatter").as_object().erase("secret_id");
  tx.emit(project, fmt::format("karsa/{}/{}", noun_of(document), change), std::move(payload));
}

std::vector<SqlValue> bound(const Condition& where) {
  std::vector<SqlValue> arguments;
  for (const auto& argument : where.arguments) {
    if (argument.is_string()) {
      arguments.emplace_back(std::string_view(argument.get_string()));
    } else if (argument.is_int64()) {
      arguments.emplace_back(argument.get_int64());
    } else {
      arguments.emplace_back(argument.to_number<double>());
    }
  }
  return arguments;
}

std::vector<Document> select(Database& db, std::string_view index, const Condition& where, std::string_view ending,
                             size_t max_mebibytes = SIZE_MAX) {
  std::vector<Document> documents;
  size_t bytes = 0;
  for (auto rows = db.query(fmt::format("{} {} WHERE {} {}", kSelect, index, where.sql, ending), bound(where));
       rows.next();) {
    bytes += rows.text(3).size() + rows.text(4).size();
    if (bytes >> 20U >= max_mebibytes)
      fail(Reason::too_large, "the list exceeds {} MiB; lower `limit` and page with `after`", max_mebibytes);
    documents.push_back(document_in(rows));
  }
  return documents;
}

}  // namespace

json::value to_json(const Document& document) {
  return json::object{{"id", document.id}, {"frontmatter", document.frontmatter}, {"body", document.body}};
}

Document document_from_json(const ProjectId& project, std::string_view collection, JsonView given) {
  return {given["id"].string(), project, std::string(collection), given["frontmatter"].object(),
          given["body"].string()};
}

void insert_document(Transaction& tx, Document& document, const UserId& creator) {
  require_free_slug(tx.db, document);
  mask_secrets(tx.db, document, creator);
  const auto now = to_timestamp(tx.now);
  document.frontmatter["_created_by"] = creator.str();
  document.frontmatter["_created_at"] = now;
  document.frontmatter["_updated_at"] = now;
  document.frontmatter["_rev"] = 1;
  tx.db.execute("INSERT INTO document (id, project, collection, slug, frontmatter, body) VALUES (?, ?, ?, ?, ?, ?)",
                {document.id, document.project, document.collection, slug_of(document),
                 json::serialize(document.frontmatter), document.body});
  emit(tx, document, "created");
}

void save_document(Transaction& tx, Document& document, const UserId& editor) {
  require_free_slug(tx.db, document);
  mask_secrets(tx.db, document, editor);
  document.frontmatter["_updated_at"] = to_timestamp(tx.now);
  document.frontmatter["_rev"] = document["_rev"].integer() + 1;
  tx.db.execute("UPDATE document SET slug = ?, frontmatter = ?, body = ? WHERE id = ?",
                {slug_of(document), json::serialize(document.frontmatter), document.body, document.id});
  emit(tx, document, "updated");
}

void delete_document(Transaction& tx, const Document& document) {
  tx.db.execute("DELETE FROM document WHERE id = ?", {document.id});
  emit(tx, document, "deleted");
}

std::optional<Document> find_document(Database& db, std::string_view id) {
  static const auto sql = fmt::format("{} WHERE id = ?", kSelect);
  auto rows = db.query(sql, {id});
  if (!rows.next()) return std::nullopt;
  return document_in(rows);
}

Document get_document(Database& db, std::string_view id) {
  auto document = find_document(db, id);
  if (!document) fail(Reason::not_found, "{} has been deleted", id);
  return std::move(*document);
}

Condition in_collection(const ProjectId& project, std::string_view collection) {
  return {"project = ? AND collection = ?", {project.str(), collection}};
}

std::vector<Document> list_documents(Database& db, const Listing& listing) {
  // Absent values sort first, and take part in the comparison that paging needs.
  const auto value = listing.order_sql.empty() ? "" : fmt::format("ifnull({}, -1e308)", listing.order_sql);
  const auto key = value.empty() ? "seq" : value + ", seq";
  const auto* direction = listing.descending ? "DESC" : "ASC";
  auto where = listing.where;
  if (!listing.after.empty()) {
    where.also({fmt::format("({0}) {1} (SELECT {0} FROM document WHERE id = ?)", key, listing.descending ? '<' : '>'),
                {json::value(listing.after)}});
  }
  where.arguments.emplace_back(listing.limit);
  const auto by_value = value.empty() ? "" : fmt::format("{} {},", value, direction);
  return select(db, "", where, fmt::format("ORDER BY {} seq {} LIMIT ?", by_value, direction), listing.max_mebibytes);
}

std::optional<Document> first_document(Database& db, Condition where) {
  auto found = list_documents(db, {.where = std::move(where), .limit = 1});
  if (found.empty()) return std::nullopt;
  return std::move(found.front());
}

std::optional<Document> resolve_document(Database& db, const Condition& scope, std::string_view reference) {
  // Ids have an underscore and slugs have none.
  if (!reference.contains('_')) {
    const auto slug = to_lower(reference.substr(reference.starts_with('@') ? 1 : 0));
    auto found = select(db, "", Condition(scope).also(field_is("_slug", slug)), "LIMIT 1");
    if (found.empty()) return std::nullopt;
    return std::move(found.front());
  }
  // Left to itself, SQLite would walk the whole collection.
  const Condition prefixed{"id >= ? AND id < ?", {reference, fmt::format("{}~", reference)}};
  auto found = select(db, "INDEXED BY sqlite_autoindex_document_1", Condition(scope).also(prefixed), "LIMIT 2");
  if (found.empty()) return std::nullopt;
  if (found.size() > 1) {
    fail(Reason::conflict, "'{}' fits both {} and {}; give more of the id", reference, found[0].id, found[1].id);
  }
  return std::move(found.front());
}

void Document::set(std::string_view field, json::value value) {
  if (value.is_null()) {
    frontmatter.erase(field);
  } else {
    frontmatter[field] = std::move(value);
  }
}

int64_t count_documents(Database& db, const Condition& where) {
  auto rows = db.query(fmt::format("SELECT count(*) FROM document WHERE {}", where.sql), bound(where));
  rows.next();
  return rows.integer(0);
}

}  // namespace karsa
