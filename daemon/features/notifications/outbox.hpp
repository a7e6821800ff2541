// Notifications on their way to a phone: in order for each notifier, at least once, and tried for a day.
#pragma once

#include "features/collections/collection.hpp"
#include "features/services.hpp"

namespace karsa {

// The passing event that tells the runtime of a notifier, or a Telegram pairing, with something due.
inline constexpr std::string_view kOutboxDue = "karsa/outbox/due";

// A reply that is read at once, in a terminal, need not reach the phone.
inline Duration delay_for_phones(const Document& notification) {
  return notification["chat_id"] ? std::chrono::seconds(2) : Duration();
}

void send_on(Transaction& tx, const Document& notification);
void wake_outbox(Transaction& tx, std::string_view notifier);
void recover_outbox(Transaction& tx);
void retry_outbox_now(Transaction& tx);

struct Parcel {
  int64_t number = 0;
  Document notifier;
  Document notification;
  size_t part = 0;
};

// Empty if nothing is due; an alarm is then set for what will be.
std::optional<Parcel> next_parcel(Transaction& tx, std::string_view notifier);
// `fault` is empty if it arrived.
void settle_parcel(Transaction& tx, const Parcel& parcel, const std::string& fault);

}  // namespace karsa
