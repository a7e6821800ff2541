#include "features/usage/prices.hpp"

#include "base/text.hpp"
#include "features/collections/defaults.hpp"
#include "features/services.hpp"

namespace karsa {
namespace {

constexpr Price kUnknown{0.5, 0.5, 0.5, 0.5};

Condition entry_for(const ProjectId& project, std::string_view model) {
  return in_collection(project, "price").also(field_is("model", model));
}

struct SetPrice {
  static constexpr OpInfo info{"karsa/price/set", Access::people, Mode::write, Base::project,
                               "Set what a model costs in this project, in dollars for a million tokens, from the next "
                               "run on. Without `input` and `output`, remove the project's entry."};
  Param<std::string> model{"As the app's `model` names it."};
  OptionalParam<double> input{"Input that is not cached."};
  OptionalParam<double> output{"Output."};
  OptionalParam<double> cache_read{"The price of input by default."};
  OptionalParam<double> cache_write{"The price of input by default."};

  json::value run(Call& call) const {
    if (input->has_value() != output->has_value()) fail(Reason::invalid, "give both `input` and `output`");
    if (const auto old = first_document(call.tx.db, entry_for(call.project, trim(*model))))
      delete_document(call.tx, *old);
    if (!*input) return json::object{{"model", trim(*model)}};
    const Price price{**input, **output, cache_read->value_or(**input), cache_write->value_or(**input)};
    if (std::min({price.input, price.output, price.cache_read, price.cache_write}) < 0)
      fail(Reason::invalid, "a price cannot be negative");
    Document entry{new_id("price"),
                   call.project,
                   "price",
                   {{"model", trim(*model)},
                    {"input", price.input},
                    {"output", price.output},
                    {"cache_read", price.cache_read},
                    {"cache_write", price.cache_write}}};
    insert_document(call.tx, entry, call.caller.user);
    return entry.frontmatter;
  }
};
BOOST_DESCRIBE_STRUCT(SetPrice, (), (model, input, output, cache_read, cache_write))

struct ListPrices {
  static constexpr OpInfo info{
      "karsa/price/list", Access::members, Mode::read, Base::project,
      "The prices in force, by model: those shipped, and the project's own, which have `_created_by`."};
  static json::value run(Call& call) {
    auto prices = call.services.catalog.prices;
    for (const auto& entry : list_documents(call.tx.db, {in_collection(call.project, "price")}))
      prices[entry["model"].text()] = entry.frontmatter;
    return prices;
  }
};
BOOST_DESCRIBE_STRUCT(ListPrices, (), ())

}  // namespace

void declare_price_ops(Registry& registry) {
  registry.add<SetPrice>();
  registry.add<ListPrices>();
}

std::optional<Price> price_of(Database& db, const Catalog& catalog, const ProjectId& project, std::string_view model) {
  const auto own = first_document(db, entry_for(project, model));
  const auto& entry = own ? own->frontmatter : JsonView::member(catalog.prices, model).object();
  if (entry.empty()) return std::nullopt;
  const auto of = [&](std::string_view kind) { return JsonView::member(entry, kind).number(); };
  return Price{of("input"), of("output"), of("cache_read"), of("cache_write")};
}

Amount amount_of(const Tokens& tokens, const std::optional<Price>& price) {
  const auto rates = price.value_or(kUnknown);
  const auto cost = [](int64_t count, double rate) { return static_cast<double>(count) * rate / 1e6; };
  return {cost(tokens.input, rates.input) + cost(tokens.output, rates.output) +
              cost(tokens.cache_read, rates.cache_read) + cost(tokens.cache_write, rates.cache_write),
          tokens.total()};
}

}  // namespace karsa
