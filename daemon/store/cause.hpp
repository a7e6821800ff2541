// Why something happens: whose work it is, how far it is from where that began, and what it has been exposed to.
#pragma once

#include <vector>

#include "base/ids.hpp"
#include "base/json.hpp"

namespace karsa {

struct Cause {
  ChainId chain;  // empty until a run starts one
  int64_t hops = 0;
  RunId run;      // that made it
  UserId person;  // for whom, in the end
  // The agents whose words it carries. It gets no right that one of them lacks, and spends on their budgets.
  std::vector<UserId> authors;
  bool outside = false;

  void add_author(const UserId& agent);
  // Takes on the `_authors` and `_outside` of a document that shapes it.
  void absorb(const json::object& frontmatter);
};

// Leaves out what is empty.
json::object to_json(const Cause& cause);
Cause cause_from(JsonView given);
Cause parse_cause(std::string_view stored);

}  // namespace karsa
