// Documents: frontmatter plus body, in collections. Every write stamps the document and emits its event.
#pragma once

#include <optional>

#include "store/events.hpp"
#include "store/filter.hpp"

namespace karsa {

struct Document {
  std::string id;
  ProjectId project;  // empty for what belongs to the server
  std::string collection;
  json::object frontmatter;
  std::string body;

  JsonView operator[](std::string_view field) const { return JsonView::member(frontmatter, field); }
  std::string slug() const { return (*this)["_slug"].string(); }
  UserId creator() const { return UserId((*this)["_created_by"].text()); }
  // Null removes the field.
  void set(std::string_view field, json::value value);
};

json::value to_json(const Document& document);
// Its collection as ops and events name it. Those that people define are stored as custom/<name>.
inline std::string_view noun_of(const Document& document) {
  return std::string_view(document.collection).substr(document.collection.find('/') + 1);
}
Document document_from_json(const ProjectId& project, std::string_view collection, JsonView given);

// These emit karsa/<collection>/created, /updated and /deleted, with the document as the payload.
void insert_document(Transaction& tx, Document& document, const UserId& creator);
void save_document(Transaction& tx, Document& document, const UserId& editor = {});
void delete_document(Transaction& tx, const Document& document);

std::optional<Document> find_document(Database& db, std::string_view id);
// For an id that the store itself holds.
Document get_document(Database& db, std::string_view id);

struct Listing {
  Condition where;
  std::string order_sql;  // creation order if empty
  bool descending = false;
  std::string after;  // an id
  int64_t limit = -1;
  size_t max_mebibytes = SIZE_MAX;
};

Condition in_collection(const ProjectId& project, std::string_view collection);
std::vector<Document> list_documents(Database& db, const Listing& listing);
std::optional<Document> first_document(Database& db, Condition where);
int64_t count_documents(Database& db, const Condition& where);
// By id, slug (with or without @) or unique id prefix.
std::optional<Document> resolve_document(Database& db, const Condition& scope, std::string_view reference);

}  // namespace karsa
