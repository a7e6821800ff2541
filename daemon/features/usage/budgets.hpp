// Caps on what a run and a day may spend. Each model request first reserves the most that it can cost, so
// requests under way at once pass a cap by no more than one of them.
#pragma once

#include <limits>

#include "features/usage/prices.hpp"

namespace karsa {

struct Cap {
  double usd = std::numeric_limits<double>::infinity();
  int64_t tokens = INT64_MAX;

  bool is_reached_by(const Amount& spent) const { return spent.usd >= usd || spent.tokens >= tokens; }
  std::string text() const;
};
Cap daily_cap_of(const Document& agent);
Amount spent_today(Transaction& tx, const Document& agent);

// The agent or one behind its work; empty if all have some left.
UserId whose_day_is_spent(Transaction& tx, const Document& agent, const Cause& cause);
// The same, and then the owner is told and the hold is set to end with the day.
UserId hold_for_budget(Transaction& tx, const Document& agent, const Cause& cause);

// The passing event after which a request that had to wait can ask again.
inline constexpr std::string_view kReservationEnded = "karsa/usage/settled";

// With `stop`, the run has been ended.
enum class Clearance : uint8_t { go, wait, stop };
Clearance clear_request(Transaction& tx, const RunId& id, int64_t request, const SecretId& key, const Amount& at_most);
void charge(Transaction& tx, const Document& run, const Amount& amount);
void settle_request(Transaction& tx, const Document& run, int64_t request, const Amount& used);
// At the run's end.
void close_account(Transaction& tx, const Document& run);

}  // namespace karsa
