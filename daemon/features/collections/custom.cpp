#include "features/collections/custom.hpp"

#include "base/text.hpp"
#include "features/collections/collection.hpp"
#include "features/ops.hpp"
#include "features/sql/rows.hpp"

namespace karsa {
namespace {

std::string_view noun_in(const Call& call) { return split(call.method, '/').at(1); }
std::string stored_name(const Call& call) { return fmt::format("custom/{}", noun_in(call)); }

std::optional<json::value> divert_rows(Call& call, const json::object& params) {
  const auto settings =
      first_document(call.tx.db, in_collection(call.project, "collection").also(field_is("_slug", noun_in(call))));
  if (!settings) all_ops().refuse_unknown(call.method);
  if (!(*settings)["source"]) return std::nullopt;
  return call_on_rows(call, (*settings)["sqlite"]["table"].text(), split(call.method, '/').at(2), params);
}

// They are the project's shared data, as its tables are, so any member may change any of them.
const Collection& custom() {
  static const Collection collection{
      .name = "*",
      .id_prefix = "doc",
      .help =
          "In place of `*`, the slug of a collection that the project has defined. Its documents take any fields that "
          "do not start with an underscore.",
      .base = Base::server,
      .fields = {{.name = "_slug", .help = "A name that stands for the id."}},
      .visible = [](const Call& call) { return in_collection(call.project, stored_name(call)); },
      .create =
          [](Call& call, Draft draft) {
            draft.document.project = call.project;
            draft.document.collection = stored_name(call);
            return insert_plainly(call, std::move(draft));
          },
      .update =
          [](Call& call, const Document& /*before*/, Draft draft) {
            save_document(call.tx, draft.document);
            return to_json(draft.document);
          },
      .remove =
          [](Call& call, const Document& document) {
            delete_document(call.tx, document);
            return to_json(document);
          },
      .is_open = true,
      .divert = divert_rows};
  return collection;
}

}  // namespace

void declare_custom_ops(Registry& registry) { declare_collection(registry, custom()); }

}  // namespace karsa
