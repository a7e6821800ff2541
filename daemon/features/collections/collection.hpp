// Create, get, list, update and delete, written once. A feature declares its fields and adds only its rules.
#pragma once

#include "api/op.hpp"
#include "base/error.hpp"

namespace karsa {

inline constexpr size_t kMaxBodyBytes = size_t{1} << 20U;

// A document as a caller would have it, already checked against the collection's fields.
struct Draft {
  Document document;
  std::optional<std::string> value;  // only where the collection takes one
};

struct Collection {
  std::string_view name;
  std::string_view id_prefix;
  std::string_view help;
  Base base = Base::project;
  Access writers = Access::members;
  std::vector<Field> fields;
  // If set, create and update take a `value` param, which is kept out of the document.
  std::string_view value_help;

  // What the caller can see; by default, the project's documents.
  Condition (*visible)(const Call&) = nullptr;
  // Each applies its rules, writes and returns the result. Where one is null, there is no such op.
  json::value (*create)(Call&, Draft) = nullptr;
  json::value (*update)(Call&, const Document& before, Draft) = nullptr;
  json::value (*remove)(Call&, const Document&) = nullptr;
  // Documents may have fields beyond `fields`.
  bool is_open = false;
  // Gets every call first, and may answer it in the documents' place.
  std::optional<json::value> (*divert)(Call&, const json::object& params) = nullptr;

  // Adds to what get and list give, where that is not for every reader and so not in the document.
  Document (*reveal)(const Call&, Document) = nullptr;

  // A document that the caller can see, by id, slug or id prefix.
  Document find(const Call& call, std::string_view reference) const;
  Document blank(const ProjectId& project, json::object frontmatter, std::string body = {}) const;
};

// The collection must outlive the registry.
void declare_collection(Registry& registry, const Collection& collection);

// How a list is asked for.
struct ListParams {
  OptionalParam<std::string> q{"A filter, such as `title = 'Review' and _rev > 1`."};
  OptionalParam<std::string> order{"A field; `-field` or `field desc` reverses it. Oldest first by default."};
  OptionalParam<int64_t> limit{"1 to 1,000; 100 by default."};
  OptionalParam<std::string> after{"The id of the last document of the page before."};
};
BOOST_DESCRIBE_STRUCT(ListParams, (), (q, order, limit, after))
// All but `after`, checked.
Listing read_listing(const ListParams& params, const FieldSql& sql_of);

// Whatever is started from the document later is held to the rights of the agents that wrote it, and to their mark.
void stamp_cause(const Cause& cause, Document& document);

// Rules that collections share.
json::value insert_plainly(Call& call, Draft draft);
json::value save_plainly(Call& call, const Document& before, Draft draft);
// People may change anything in their project; an agent, only what it created.
void require_creator_or_person(const Call& call, const Document& document);
// The same, where an agent may ask.
void require_creator_or_consent(const Call& call, const Document& document);
json::value delete_plainly(Call& call, const Document& document);
// For a result that holds excerpts of documents, each with its `_outside`.
void note_outside_items(Call& call, const json::array& items);
bool differs(const Document& before, const Document& after, std::string_view field);
void require_same(const Document& before, const Document& after, std::initializer_list<std::string_view> fields);
// For a step that follows an effect.
void require_unchanged_since(Call& call, const Document& before);
// Lower case, without a leading @; refuses what could not be typed as a handle.
std::string to_slug(std::string_view given);

}  // namespace karsa
