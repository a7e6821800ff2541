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

bool Registry::has_family(std::string_view noun) const {
  const auto family = fmt::format("karsa/{}/", noun);
  const auto next = ops_.lower_bound(family);
  return next != ops_.end() && next->first.starts_with(family);
}

const Op& Registry::find(std::string_view name) const {
  auto found = ops_.find(name);
  if (found != ops_.end()) return found->second;
  if (const auto parts = split(name, '/'); parts.size() == 3 && parts[0] == "karsa" && !has_family(parts[1]))
    found = ops_.find(fmt::format("karsa/*/{}", parts[2]));
  if (found == ops_.end()) refuse_unknown(name);
  return found->second;
}

void Registry::refuse_unknown(std::string_view name) const {
  const auto family = name.substr(0, name.rfind('/') + 1);
  std::vector<std::string_view> siblings;
  for (const auto& [known, op] : ops_) {
    if (family.size() > std::string_view("karsa/").size() && known.starts_with(family)) siblings.push_back(known);
  }
  const auto hint =
      siblings.empty() ? "karsa/op/list lists them" : fmt::format("there are {}", fmt::join(siblings, ", "));
  throw Error(Reason::not_found, fmt::format("there is no method '{}'; {}", excerpt(name, 80), hint),
              {{"method", excerpt(name, 80)}});
}

json::value describe(const Op& op) {
  json::object description{{"name", op.name},
                           {"help", op.help},
                           {"access", name_of(op.access)},
                           {"mode", name_of(op.mode)},
                           {"base", name_of(op.base)},
                           {"class", name_of(op.floor)},
                           {"params", schema_of(op.params)}};
  if (!op.collection.empty()) description["collection"] = op.collection;
  return description;
}

}  // namespace karsa
