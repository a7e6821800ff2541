#include "features/collections/collection.hpp"

#include "base/text.hpp"
#include "features/approvals/proposal.hpp"

namespace karsa {
namespace {

constexpr size_t kMaxFrontmatterBytes = size_t{64} * 1024;
constexpr int64_t kDefaultLimit = 100;
constexpr int64_t kMaxLimit = 1000;
constexpr size_t kMaxSlugBytes = 40;

struct CreateParams {
  Param<json::object> frontmatter{"The document's fields."};
  OptionalParam<std::string> body{"The document's text, up to 1 MiB."};
  OptionalParam<std::string> value;
};
BOOST_DESCRIBE_STRUCT(CreateParams, (), (frontmatter, body, value))

struct IdParams {
  Param<std::string> id{"An id, a slug or a unique id prefix."};
};
BOOST_DESCRIBE_STRUCT(IdParams, (), (id))

struct UpdateParams {
  Param<std::string> id{"An id, a slug or a unique id prefix."};
  OptionalParam<json::object> patch{"A JSON merge patch for the frontmatter; null removes a field."};
  OptionalParam<std::string> body{"Replaces the text."};
  OptionalParam<std::string> value;
};
BOOST_DESCRIBE_STRUCT(UpdateParams, (), (id, patch, body, value))

std::vector<Field> with_stamps(std::vector<Field> fields) {
  fields.insert(fields.end(), {{.name = "_created_by", .stamped = true},
                               {.name = "_created_at", .stamped = true},
                               {.name = "_updated_at", .stamped = true},
                               {.name = "_rev", .type = JsonType::integer, .stamped = true},
                               {.name = "_authors", .type = JsonType::array, .stamped = true},
                               {.name = "_outside", .type = JsonType::boolean, .stamped = true}});
  return fields;
}

Condition visible_to(const Call& call, const Collection& collection) {
  return collection.visible != nullptr ? collection.visible(call) : in_collection(call.project, collection.name);
}

bool is_fixed(const Collection& collection, std::string_view name) {
  return !collection.is_open || name.starts_with('_');
}

void apply_patch(const Call& call, const Collection& collection, const std::vector<Field>& fields, Document& document,
                 const json::object& patch) {
  for (const auto& [name, given] : patch) {
    // What was read may be sent back as it is, and a person may vouch for what an agent wrote.
    const bool vouches = given.is_null() && is_one_of(name, {"_outside", "_authors"}) && call.caller.is_person() &&
                         !call.caller.approval;
    if (is_fixed(collection, name) && require_known(fields, name, "field").stamped && given != document[name].value() &&
        !vouches) {
      fail(Reason::invalid, "the field `{}` is set by Karsa; leave it out", std::string_view(name));
    }
  }
  merge_patch(document.frontmatter, patch);
  json::object fixed;
  for (const auto& [name, value] : document.frontmatter) {
    if (is_fixed(collection, name)) fixed[name] = value;
  }
  check_members(fields, fixed, "field");
  stamp_cause(call.tx.cause, document);
}

Draft make_draft(const Call& call, const Collection& collection, const std::vector<Field>& fields, Document document,
                 const json::object& patch, const std::optional<std::string>& body,
                 const std::optional<std::string>& value) {
  apply_patch(call, collection, fields, document, patch);
  if (patch.contains("_slug") && document["_slug"]) document.frontmatter["_slug"] = to_slug(document.slug());
  if (body) document.body = *body;
  if (document.body.size() > kMaxBodyBytes)
    fail(Reason::too_large, "the text exceeds 1 MiB; put it in a file and name that");
  if (json::serialize(document.frontmatter).size() > kMaxFrontmatterBytes) {
    fail(Reason::too_large, "the frontmatter exceeds 64 KiB; long text belongs in `body`");
  }
  return {std::move(document), value};
}

void read_order(std::string_view order, const FieldSql& sql_of, Listing& listing) {
  order = trim(order);
  const auto direction = to_lower(trim(order.substr(std::min(order.find(' '), order.size()))));
  if (!direction.empty() && direction != "asc" && direction != "desc") {
    fail(Reason::invalid, "`order` is one field, as in `title`, `-title` or `title desc`");
  }
  listing.descending = order.starts_with('-') || direction == "desc";
  auto field = order.substr(0, order.find(' '));
  if (field.starts_with('-')) field.remove_prefix(1);
  if (field != "_created_at") listing.order_sql = sql_of(field);
}

json::value shown(const Call& call, const Collection& collection, const Document& document) {
  return collection.reveal != nullptr ? to_json(collection.reveal(call, document)) : to_json(document);
}

// What `reveal` gave may be sent back as it is, and is not for storing.
json::object without_revealed(const Call& call, const Collection& collection, const Document& stored,
                              json::object patch) {
  if (collection.reveal == nullptr) return patch;
  const auto read = collection.reveal(call, stored);
  for (const auto& [name, value] : read.frontmatter) {
    if (differs(stored, read, name) && JsonView::member(patch, name).value() == value) patch.erase(name);
  }
  return patch;
}

json::value list(Call& call, const Collection& collection, const std::vector<Field>& fields, const ListParams& params) {
  auto listing = read_listing(params, [&](std::string_view path) {
    const auto name = path.substr(0, path.find('.'));
    if (name != "id" && name != "body" && is_fixed(collection, name)) require_known(fields, name, "field");
    if (name == "secret_id" && !collection.is_open && !call.caller.is_person())
      fail(Reason::forbidden, "only a person can search or order by `secret_id`");
    return field_sql(path);
  });
  listing.where = visible_to(call, collection).also(listing.where);
  if (*params.after) listing.after = collection.find(call, **params.after).id;
  json::array documents;
  for (const auto& document : list_documents(call.tx.db, listing))
    documents.push_back(shown(call, collection, document));
  return documents;
}

void fit_value_param(Op& op, const Collection& collection) {
  op.params.back().help = collection.value_help;
  if (collection.value_help.empty()) op.params.pop_back();
}

}  // namespace

Document Collection::find(const Call& call, std::string_view reference) const {
  auto document = resolve_document(call.tx.db, visible_to(call, *this), reference);
  if (!document) {
    fail(Reason::not_found, "there is no {} '{}'{}",
         name == "user" ? "agent or person"
         : name == "*"  ? "document"
                        : name,
         excerpt(reference, 60), base == Base::project ? " in this project" : "");
  }
  return std::move(*document);
}

Document Collection::blank(const ProjectId& project, json::object frontmatter, std::string body) const {
  return {new_id(id_prefix), base == Base::project ? project : ProjectId(), std::string(name), std::move(frontmatter),
          std::move(body)};
}

void declare_collection(Registry& registry, const Collection& collection) {
  const auto fields = with_stamps(collection.fields);
  const auto add = [&]<class Params>(Params, std::string_view verb, Mode mode, std::string_view help,
                                     auto handler) -> Op& {
    const auto name = fmt::format("karsa/{}/{}", collection.name, verb);
    const auto access = mode == Mode::read ? Access::members : collection.writers;
    const auto full_help = fmt::format(fmt::runtime(help), collection.name, collection.help);
    auto& op = registry.add<Params>({name, access, mode, collection.base, full_help}, std::move(handler));
    op.collection = collection.name;
    if (collection.divert != nullptr) {
      op.run = [&collection, run = std::move(op.run)](Call& call, const json::object& params) {
        auto result = collection.divert(call, params);
        return result ? std::move(*result) : run(call, params);
      };
    }
    return op;
  };
  add(IdParams{}, "get", Mode::read, "Read one {0}.",
      [&](Call& call, const IdParams& params) { return shown(call, collection, collection.find(call, *params.id)); });
  add(ListParams{}, "list", Mode::read, "List the documents of the collection {0}.",
      [&, fields](Call& call, const ListParams& params) { return list(call, collection, fields, params); });
  if (collection.create != nullptr) {
    const auto create = [&, fields](Call& call, const CreateParams& params) {
      return collection.create(call, make_draft(call, collection, fields, collection.blank(call.project, {}),
                                                *params.frontmatter, *params.body, *params.value));
    };
    fit_value_param(add(CreateParams{}, "create", Mode::write, "Create one {0}. {1}", create), collection);
  }
  if (collection.update != nullptr) {
    const auto update = [&, fields](Call& call, const UpdateParams& params) {
      const auto before = collection.find(call, *params.id);
      const auto patch = without_revealed(call, collection, before, params.patch->value_or(json::object{}));
      return collection.update(call, before,
                               make_draft(call, collection, fields, before, patch, *params.body, *params.value));
    };
    fit_value_param(add(UpdateParams{}, "update", Mode::write, "Change one {0}.", update), collection);
  }
  if (collection.remove != nullptr) {
    add(IdParams{}, "delete", Mode::write, "Delete one {0}.",
        [&](Call& call, const IdParams& params) { return collection.remove(call, collection.find(call, *params.id)); });
  }
  registry.add_collection(
      {{"name", collection.name}, {"help", collection.help}, {"fields", schema_of(collection.fields)}});
}

json::value insert_plainly(Call& call, Draft draft) {
  insert_document(call.tx, draft.document, call.caller.user);
  return to_json(draft.document);
}

json::value save_plainly(Call& call, const Document& before, Draft draft) {
  require_creator_or_person(call, before);
  save_document(call.tx, draft.document, call.caller.user);
  return to_json(draft.document);
}

void require_creator_or_person(const Call& call, const Document& document) {
  if (call.caller.is_person() || document.creator() == call.caller.user) return;
  fail(Reason::forbidden, "an agent may change only what it created, and {} is not its own; ask a person", document.id);
}

bool differs(const Document& before, const Document& after, std::string_view field) {
  return before[field].value() != after[field].value();
}

void require_same(const Document& before, const Document& after, std::initializer_list<std::string_view> fields) {
  for (const auto field : fields) {
    if (differs(before, after, field))
      fail(Reason::invalid, "the `{}` of a {} cannot be changed", field, before.collection);
  }
}

void require_unchanged_since(Call& call, const Document& before) {
  if (differs(before, get_document(call.tx.db, before.id), "_rev")) {
    fail(Reason::conflict, "{} was changed by another call meanwhile; try again", before.id);
  }
}

std::string to_slug(std::string_view given) {
  auto slug = to_lower(trim(given).substr(trim(given).starts_with('@') ? 1 : 0));
  if (slug.empty() || slug.size() > kMaxSlugBytes || slug.starts_with('-') || slug.ends_with('-') ||
      slug.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") != std::string::npos) {
    fail(Reason::invalid,
         "'{}' cannot be a handle; use up to {} letters, digits and inner hyphens, as in code-reviewer",
         excerpt(given, 60), kMaxSlugBytes);
  }
  return slug;
}

Listing read_listing(const ListParams& params, const FieldSql& sql_of) {
  Listing listing{.limit = params.limit->value_or(kDefaultLimit), .max_mebibytes = 32};
  if (listing.limit < 1 || listing.limit > kMaxLimit)
    fail(Reason::invalid, "`limit` is 1 to {}; page through more with `after`", kMaxLimit);
  if (*params.q) listing.where = compile_filter(**params.q, sql_of);
  if (*params.order) read_order(**params.order, sql_of, listing);
  return listing;
}

void stamp_cause(const Cause& cause, Document& document) {
  auto all = cause;
  all.absorb(document.frontmatter);
  const json::value stamps = to_json(all);
  document.set("_authors", JsonView(stamps)["authors"].value());
  document.set("_outside", JsonView(stamps)["outside"].value());
}

void require_creator_or_consent(const Call& call, const Document& document) {
  if (!call.caller.is_person() && document.creator() != call.caller.user)
    ask_for_consent(fmt::format("It did not make this {}.", noun_of(document)));
}

json::value delete_plainly(Call& call, const Document& document) {
  require_creator_or_person(call, document);
  delete_document(call.tx, document);
  return to_json(document);
}

void note_outside_items(Call& call, const json::array& items) {
  if (std::ranges::any_of(items, [](JsonView item) { return item["_outside"].is_true(); }))
    call.outside_source = "documents that were written from outside text";
}

}  // namespace karsa
