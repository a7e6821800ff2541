#include "features/audit/audit.hpp"

#include <fmt/format.h>
#include <charconv>

#include "base/digest.hpp"
#include "base/enums.hpp"
#include "base/text.hpp"

namespace karsa {
namespace {

constexpr size_t kMaxFieldBytes = 500;

// The hash before, then each field as LENGTH:BYTES. `text` is only room to work in.
std::string hash_of(std::string& text, std::string_view before, int64_t seq, int64_t at,
                    std::span<const std::string_view> fields) {
  constexpr size_t kMaxDigits = 20;
  size_t room = before.size() + 4 * kMaxDigits;
  for (const auto field : fields) room += kMaxDigits + field.size();
  if (text.size() < room) text.resize(room);
  auto* end = std::ranges::copy(before, text.data()).out;
  const auto add = [&](std::string_view field) {
    end = std::to_chars(end, end + kMaxDigits, field.size()).ptr;
    *end++ = ':';
    end = std::copy(field.begin(), field.end(), end);
  };
  for (const auto number : {seq, at}) {
    const fmt::format_int digits(number);
    add({digits.data(), digits.size()});
  }
  for (const auto field : fields) add(field);
  return sha256({text.data(), end});
}

int64_t highest_row_ever(Database& db) {
  return db.integer("SELECT seq FROM sqlite_sequence WHERE name = 'audit_log'");
}

}  // namespace

std::string AuditHead::text() const { return fmt::format("{}:{}", seq, hash); }

std::optional<AuditHead> AuditHead::read(std::string_view text) {
  const auto parts = split(trim(text), ':');
  const auto seq = to_number<int64_t>(parts.front());
  if (!seq || parts.size() != 2 || parts.back().size() != AuditHead{}.hash.size()) return std::nullopt;
  return AuditHead{*seq, to_lower(parts.back())};
}

AuditHead audit_head(Database& db) {
  auto rows = db.query("SELECT seq, hash FROM audit_log ORDER BY seq DESC LIMIT 1");
  return rows.next() ? AuditHead{rows.integer(0), rows.string(1)} : AuditHead{};
}

void append_audit(Transaction& tx, const ProjectId& project, const UserId& actor, const RunId& run,
                  const AuditEntry& entry) {
  const auto head = audit_head(tx.db);
  // Past rows that were cut off, so that the gap stays to be seen.
  const auto seq = std::max(head.seq, highest_row_ever(tx.db)) + 1;
  const std::array<std::string_view, 8> fields{project.str(),
                                               actor.str(),
                                               run.str(),
                                               name_of(entry.kind),
                                               entry.action_class ? name_of(*entry.action_class) : "",
                                               first_bytes(entry.action, kMaxFieldBytes),
                                               first_bytes(entry.detail, kMaxFieldBytes),
                                               entry.result};
  std::string text;
  tx.db.execute("INSERT INTO audit_log VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                {seq, tx.now, fields[0], fields[1], fields[2], fields[3], fields[4], fields[5], fields[6], fields[7],
                 hash_of(text, head.hash, seq, tx.now.time_since_epoch().count(), fields)});
  tx.announce({}, std::string(kAuditGrew), nullptr);
}

void append_audit(Transaction& tx, const Document& run, const AuditEntry& entry) {
  append_audit(tx, run.project, UserId(run["user_id"].text()), RunId(run.id), entry);
}

AuditVerdict verify_audit(Database& db, const AuditHead& from, int64_t most, const std::vector<AuditHead>& known) {
  AuditVerdict verdict{from};
  auto& head = verdict.checked;
  const auto found_bad = [&](int64_t row, std::string fault) {
    return AuditVerdict{head, true, row, std::move(fault)};
  };
  std::string text;
  std::array<std::string_view, 8> fields;
  auto rows = db.query(
      "SELECT seq, at, project, actor, run, kind, class, action, detail, result, hash FROM audit_log WHERE seq > ? "
      "ORDER BY seq",
      {from.seq == 0 ? INT64_MIN : from.seq});
  for (; rows.next(); --most) {
    if (most == 0) return verdict;
    const auto seq = rows.integer(0);
    if (seq != head.seq + 1) return found_bad(head.seq + 1, fmt::format("it is missing; the next row is {}", seq));
    for (size_t at = 0; at < fields.size(); ++at) fields.at(at) = rows.text(static_cast<int>(at) + 2);
    auto hash = hash_of(text, head.hash, seq, rows.integer(1), fields);
    if (hash != rows.text(10)) return found_bad(seq, "it does not match its hash");
    if (std::ranges::any_of(known, [&](const AuditHead& one) { return one.seq == seq && one.hash != hash; }))
      return found_bad(seq, "its hash is not the one on record, so the chain was rewritten at or before it");
    head = {seq, std::move(hash)};
  }
  auto longest = highest_row_ever(db);
  for (const auto& one : known) longest = std::max(longest, one.seq);
  if (longest > head.seq)
    return found_bad(head.seq + 1, fmt::format("the tail is cut: the log once reached row {}", longest));
  verdict.is_complete = true;
  return verdict;
}

bool holds_head(Database& db, const AuditHead& head) {
  return db.integer("SELECT 1 FROM audit_log WHERE seq = ? AND hash = ?", {head.seq, head.hash}) != 0;
}

}  // namespace karsa
