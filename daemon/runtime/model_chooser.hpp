// Finds the model that a pattern stands for, before each turn. On the loop's thread only.
#pragma once

#include "base/workers.hpp"
#include "features/runs/plan.hpp"
#include "runtime/context.hpp"

namespace karsa {

class ModelChooser {
 public:
  // With the model, or else with why there is none.
  using Chosen = std::function<void(const std::string& model, const std::string& failure)>;

  ModelChooser(const Context& context, Keyring& keyring) : context_(context), keyring_(keyring) {}

  // Where there is an earlier answer, it waits only a moment for the provider's list.
  void choose(const HarnessPlan& plan, Chosen then);

 private:
  // One pattern, at one provider, for one key.
  struct Line {
    std::string model;  // the latest answer
    bool is_asking = false;
    Watch patience;  // null once it has run out
    std::vector<Chosen> waiting;
  };

  void ask(Line& line, const HarnessPlan& plan);
  static void answer(Line& line, const std::string& failure);

  const Context& context_;
  Keyring& keyring_;
  std::map<std::tuple<std::string, std::string, SecretId>, Line> lines_;
  Workers asking_{16};
};

}  // namespace karsa
