// What tokens cost.
#pragma once

#include "api/op.hpp"
#include "features/apps/catalog.hpp"

namespace karsa {

struct Tokens {
  int64_t input = 0;  // without those read from the cache or written to it
  int64_t output = 0;
  int64_t cache_read = 0;
  int64_t cache_write = 0;
  int64_t total() const { return input + output + cache_read + cache_write; }
  bool operator==(const Tokens&) const = default;

  Tokens operator+(const Tokens& other) const {
    return {input + other.input, output + other.output, cache_read + other.cache_read, cache_write + other.cache_write};
  }
  Tokens operator-(const Tokens& other) const {
    return {input - other.input, output - other.output, cache_read - other.cache_read, cache_write - other.cache_write};
  }
};

inline json::object to_json(const Tokens& tokens) {
  return {{"input", tokens.input},
          {"output", tokens.output},
          {"cache_read", tokens.cache_read},
          {"cache_write", tokens.cache_write}};
}

// Dollars for a million tokens.
struct Price {
  double input = 0;
  double output = 0;
  double cache_read = 0;
  double cache_write = 0;
};

// What counts against a budget.
struct Amount {
  double usd = 0;
  int64_t tokens = 0;
};

void declare_price_ops(Registry& registry);
// The project's own entry, or else the shipped one.
std::optional<Price> price_of(Database& db, const Catalog& catalog, const ProjectId& project, std::string_view model);
// Tokens of unknown price count at $0.50 a million, so that a cap in dollars still holds.
Amount amount_of(const Tokens& tokens, const std::optional<Price>& price);

}  // namespace karsa
