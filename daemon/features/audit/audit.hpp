// The audit log. Each row holds the SHA-256 of the hash before it and of its own content.
#pragma once

#include "api/op.hpp"

namespace karsa {

// An agent's call; a person's decision; an approved call; the use of a key; an outgoing connection; a run that a
// budget stopped; a run that got the outside mark.
BOOST_DEFINE_ENUM_CLASS(AuditKind, call, decision, execution, key, connection, budget, mark)

// It is kept for good, so it names things and quotes no content.
struct AuditEntry {
  AuditKind kind;
  std::optional<ActionClass> action_class;
  std::string action;
  std::string detail;
  std::string result = "ok";
};

void append_audit(Transaction& tx, const ProjectId& project, const UserId& actor, const RunId& run,
                  const AuditEntry& entry);
void append_audit(Transaction& tx, const Document& run, const AuditEntry& entry);

// The passing event that tells of a new row.
inline constexpr std::string_view kAuditGrew = "karsa/audit/grew";

struct AuditHead {
  int64_t seq = 0;
  std::string hash = std::string(64, '0');

  // SEQ:HASH
  std::string text() const;
  static std::optional<AuditHead> read(std::string_view text);
};
AuditHead audit_head(Database& db);

bool holds_head(Database& db, const AuditHead& head);

struct AuditVerdict {
  AuditHead checked;  // the last row that is good
  bool is_complete = false;
  int64_t first_bad_row = 0;
  std::string fault;
};
// Checks up to `most` rows after `from`, and that each of the `known` heads is among the rows.
AuditVerdict verify_audit(Database& db, const AuditHead& from, int64_t most, const std::vector<AuditHead>& known);

}  // namespace karsa
