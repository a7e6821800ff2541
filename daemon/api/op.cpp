#include "api/op.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace karsa {

Op& Registry::insert(Op op) {
  const auto name = op.name;
  const auto [place, added] = ops_.emplace(name, std::move(op));
  if (!added) fail(Reason::internal, "{} is declared twice", name);
  return place->second;
}

const Op& Registry::find(std::string_view name) const {
  if (const auto found = ops_.find(name); found != ops_.end()) return found->second;
  const auto family = name.substr(0, name.rfind('/') + 1);
  std::vector<std::string_view> siblings;
  for (const auto& [known, op] : ops_) {
    if (family.size() > std::string_view("karsa/").size() && known.starts_with(family)) siblings.push_back(known);
  }
  const auto hint =
      siblings.empty() ? "karsa/op/list lists them" : fmt::format("there are {}", fmt::join(siblings, ", "));
  fail(Reason::not_found, "there is no method '{}'; {}", excerpt(name, 80), hint);
}

json::value describe(const Op& op) {
  json::object description{{"name", op.name},          {"help", op.help},          {"access", name_of(op.access)},
                           {"mode", name_of(op.mode)}, {"base", name_of(op.base)}, {"params", schema_of(op.params)}};
  if (!op.collection.empty()) description["collection"] = op.collection;
  return description;
}

}  // namespace karsa
