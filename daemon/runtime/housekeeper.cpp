#include "runtime/housekeeper.hpp"

#include "base/log.hpp"
#include "features/audit/audit.hpp"
#include "features/server/retention.hpp"

namespace karsa {
namespace {

constexpr auto kNoteDelay = std::chrono::seconds(10);
constexpr auto kPruningInterval = std::chrono::seconds(10);
constexpr size_t kEventsBetweenPrunings = 2000;

}  // namespace

void Housekeeper::handle(const std::vector<Event>& events) {
  if (!next_note_ && std::ranges::contains(events, kAuditGrew, &Event::type)) {
    next_note_ = context_.loop.after(kNoteDelay, [this] {
      next_note_ = nullptr;
      thread_.run([this] { note_audit_head(); });
    });
  }
  // A large payload counts for as much as it could fill.
  for (const auto& event : events) events_since_pruning_ += 1 + JsonView(event.payload)["body"].text().size() / 8192;
  const auto now = std::chrono::steady_clock::now();
  if (events_since_pruning_ < kEventsBetweenPrunings && now < next_pruning_) return;
  events_since_pruning_ = 0;
  next_pruning_ = now + kPruningInterval;
  prune_some();
}

void Housekeeper::prune_some() {
  const auto has_more = std::make_shared<bool>();
  context_.store.write([this, has_more](Transaction& tx) { *has_more = prune(tx, context_.settings); },
                       [this, has_more](const std::exception_ptr& failure) {
                         if (failure)
                           return log(Severity::warning,
                                      fmt::format("nothing could be pruned: {}", to_error(failure).what()));
                         if (*has_more) prune_some();
                       });
}

void Housekeeper::note_audit_head() try {
  const std::lock_guard lock(noting_);
  const auto file = layout_.audit_head();
  const auto earlier = fs::exists(file) ? AuditHead::read(read_file(file)) : std::nullopt;
  AuditHead head;
  bool is_intact = true;
  context_.store.read_here([&](Transaction& tx) {
    head = audit_head(tx.db);
    is_intact = !earlier || holds_head(tx.db, *earlier);
  });
  if (head.seq == (earlier ? earlier->seq : 0) && is_intact) return;
  log(Severity::info, "audit head " + head.text());
  // A head that the log has lost is the evidence, and stays.
  if (!is_intact)
    return log(Severity::error,
               fmt::format("the audit log no longer holds {}; run `karsa audit verify`", earlier->text()));
  replace_file(file, head.text() + "\n");
} catch (const std::exception& error) {
  log(Severity::warning, fmt::format("the audit head could not be noted: {}", error.what()));
}

void Housekeeper::remove_unrecorded_files(Time older_than) try {
  for (const auto& entry : fs::directory_iterator(layout_.files())) {
    bool is_recorded = true;
    context_.store.read_here(
        [&](Transaction& tx) { is_recorded = find_document(tx.db, entry.path().filename().native()).has_value(); });
    if (!is_recorded && std::chrono::file_clock::to_sys(entry.last_write_time()) < older_than - std::chrono::seconds(1))
      fs::remove(entry.path());
  }
} catch (const std::exception& error) {
  log(Severity::warning, fmt::format("broken-off uploads could not be removed: {}", error.what()));
}

}  // namespace karsa
