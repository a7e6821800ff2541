#include "store/cause.hpp"

#include <algorithm>

namespace karsa {

void Cause::add_author(const UserId& agent) {
  if (!std::ranges::contains(authors, agent)) authors.push_back(agent);
}

void Cause::absorb(const json::object& frontmatter) {
  for (const JsonView author : JsonView::member(frontmatter, "_authors").items()) add_author(UserId(author.text()));
  outside = outside || JsonView::member(frontmatter, "_outside").is_true();
}

json::object to_json(const Cause& cause) {
  json::object stored;
  if (cause.chain) stored["chain"] = cause.chain.str();
  if (cause.hops > 0) stored["hops"] = cause.hops;
  if (cause.run) stored["run"] = cause.run.str();
  if (cause.person) stored["person"] = cause.person.str();
  if (cause.outside) stored["outside"] = true;
  for (const auto& author : cause.authors)
    stored.emplace("authors", json::array{}).first->value().as_array().emplace_back(author.str());
  return stored;
}

Cause cause_from(JsonView given) {
  Cause cause{.chain = ChainId(given["chain"].text()),
              .hops = given["hops"].integer(),
              .run = RunId(given["run"].text()),
              .person = UserId(given["person"].text()),
              .outside = given["outside"].is_true()};
  for (const JsonView author : given["authors"].items()) cause.authors.emplace_back(author.text());
  return cause;
}

Cause parse_cause(std::string_view stored) { return cause_from(parse_json_or_null(stored)); }

}  // namespace karsa
