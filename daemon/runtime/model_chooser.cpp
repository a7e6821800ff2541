#include "runtime/model_chooser.hpp"

#include "features/apps/model_names.hpp"
#include "features/apps/models.hpp"

namespace karsa {
namespace {

constexpr Duration kPatienceWithAnAnswer = std::chrono::seconds(1);
constexpr Duration kPatienceWithout = std::chrono::seconds(20);

}  // namespace

void ModelChooser::choose(const HarnessPlan& plan, Chosen then) {
  auto& line = lines_[{plan.config.model, plan.config.base_url, plan.key}];
  if (line.model.empty()) context_.store.read_here([&](Transaction& tx) { line.model = last_model_of(tx.db, plan); });
  if (line.is_asking && !line.patience && !line.model.empty()) return then(line.model, "");
  line.waiting.push_back(std::move(then));
  if (!line.patience) {
    line.patience = context_.loop.after(line.model.empty() ? kPatienceWithout : kPatienceWithAnAnswer,
                                        [&line] { answer(line, "the provider gave no list of models in time"); });
  }
  if (!std::exchange(line.is_asking, true)) ask(line, plan);
}

void ModelChooser::ask(Line& line, const HarnessPlan& plan) {
  asking_.run([this, &line, config = plan.config, key = plan.key] {
    std::string model;
    std::string failure = "the provider lists none that matches";
    try {
      model = newest_model(config.model, list_models(context_.gateway.web(), keyring_, config, key));
    } catch (const std::exception& error) {
      failure = error.what();
    }
    context_.loop.post([&line, model, failure] {
      line.is_asking = false;
      if (!model.empty()) line.model = model;
      answer(line, failure);
    });
  });
}

void ModelChooser::answer(Line& line, const std::string& failure) {
  const auto spent = std::exchange(line.patience, nullptr);
  for (const auto& then : std::exchange(line.waiting, {})) then(line.model, failure);
}

}  // namespace karsa
