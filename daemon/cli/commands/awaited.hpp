#pragma once

#include <set>

#include "base/json.hpp"

namespace karsa::cli {

// The answers that posted messages are still owed: one from each agent that they woke.
class Awaited {
 public:
  // Returns whether the message woke anyone.
  bool add(JsonView posted) {
    const auto woken = posted["frontmatter"]["to"].items();
    for (const JsonView agent : woken) owed_.emplace(posted["id"].text(), agent.text());
    return !woken.empty();
  }

  // Returns whether the message is one of those answers.
  bool settle(JsonView message) {
    size_t settled = 0;
    const auto fields = message["frontmatter"];
    for (const JsonView answered : fields["_answers"].items())
      settled += owed_.erase({answered.string(), fields["_created_by"].string()});
    return settled > 0;
  }

  bool empty() const { return owed_.empty(); }
  size_t size() const { return owed_.size(); }

 private:
  std::set<std::pair<std::string, std::string>> owed_;
};

// The message in an event, if the event made or changed one.
inline JsonView message_in(JsonView event) {
  return event["type"] == "karsa/message/created" || event["type"] == "karsa/message/updated" ? event["payload"]
                                                                                              : JsonView();
}

}  // namespace karsa::cli
