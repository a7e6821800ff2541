#include "features/notifications/outbox.hpp"

#include "features/notifications/notifiers.hpp"
#include "features/time/alarms.hpp"

namespace karsa {
namespace {

constexpr auto kPatience = std::chrono::hours(24);

void wake_by(Transaction& tx, std::string_view notifier, Time due) {
  if (due < alarm_time(tx.db, AlarmKind::outbox, notifier).value_or(Time::max()))
    set_alarm(tx, AlarmKind::outbox, notifier, due);
}

}  // namespace

void send_on(Transaction& tx, const Document& notification) {
  const auto due = tx.now + delay_for_phones(notification);
  for (const auto& notifier : list_documents(tx.db, {in_collection(notification.project, "notifier")})) {
    const auto parts = parts_of(notifier, notification).size();
    for (size_t part = 0; part < parts; ++part)
      tx.db.execute("INSERT INTO outbox (notifier, notification, part, not_before) VALUES (?, ?, ?, ?)",
                    {notifier.id, notification.id, part, due});
    wake_by(tx, notifier.id, due);
  }
}

void wake_outbox(Transaction& tx, std::string_view notifier) {
  tx.announce({}, std::string(kOutboxDue), json::value(notifier));
}

void recover_outbox(Transaction& tx) {
  for (const auto& notifier : tx.db.strings("SELECT DISTINCT notifier FROM outbox")) wake_by(tx, notifier, tx.now);
}

void retry_outbox_now(Transaction& tx) {
  tx.db.execute("UPDATE outbox SET not_before = ?1 WHERE not_before > ?1", {tx.now});
  recover_outbox(tx);
}

std::optional<Parcel> next_parcel(Transaction& tx, std::string_view notifier) {
  for (;;) {
    int64_t number = 0;
    if (auto rows = tx.db.query(
            "SELECT seq, notification, part, not_before FROM outbox WHERE notifier = ? ORDER BY seq LIMIT 1",
            {notifier});
        rows.next()) {
      if (rows.time(3) > tx.now) {
        wake_by(tx, notifier, rows.time(3));
        return std::nullopt;
      }
      number = rows.integer(0);
      auto notification = find_document(tx.db, rows.text(1));
      auto its = find_document(tx.db, notifier);
      // What has begun to arrive arrives whole.
      if (its && notification && ((*notification)["unread"].is_true() || rows.integer(2) > 0))
        return Parcel{number, std::move(*its), std::move(*notification), static_cast<size_t>(rows.integer(2))};
    }
    if (tx.db.execute(
            "DELETE FROM outbox WHERE notifier = ? AND notification = (SELECT notification FROM outbox WHERE seq = ?)",
            {notifier, number}) == 0)
      return std::nullopt;
  }
}

void settle_parcel(Transaction& tx, const Parcel& parcel, const std::string& fault) {
  if (auto notifier = find_document(tx.db, parcel.notifier.id); notifier && (*notifier)["last_error"].text() != fault) {
    notifier->set("last_error", text_or_null(fault));
    save_document(tx, *notifier);
  }
  if (fault.empty() || tx.now - from_timestamp(parcel.notification["_created_at"].text()).value() > kPatience) {
    tx.db.execute("DELETE FROM outbox WHERE seq = ?", {parcel.number});
    return;
  }
  const auto attempts = tx.db.integer("SELECT attempts + 1 FROM outbox WHERE seq = ?", {parcel.number});
  tx.db.execute("UPDATE outbox SET attempts = ?, not_before = ? WHERE seq = ?",
                {attempts, tx.now + back_off(std::chrono::seconds(1), attempts), parcel.number});
}

}  // namespace karsa
