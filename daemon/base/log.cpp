#include "base/log.hpp"

#include <systemd/sd-journal.h>

#include <cstdlib>
#include <vector>

#include "base/known_secrets.hpp"
#include "base/time.hpp"

namespace karsa {

void log(Severity severity, std::string_view message, const LogContext& context) {
  const auto text = masked(std::string(message));
  static const bool to_journal = std::getenv("JOURNAL_STREAM") != nullptr;
  if (!to_journal) {
    const auto line = fmt::format("{} {}\n", to_timestamp(system_time()), text);
    std::fwrite(line.data(), 1, line.size(), stderr);
    return;
  }
  std::vector fields{fmt::format("MESSAGE={}", text), fmt::format("PRIORITY={}", static_cast<int>(severity))};
  if (!context.project.empty()) fields.push_back("KARSA_PROJECT=" + context.project);
  if (!context.agent.empty()) fields.push_back("KARSA_AGENT=" + context.agent);
  if (context.run) fields.push_back("KARSA_RUN=" + context.run.str());
  std::vector<iovec> parts;
  parts.reserve(fields.size());
  for (auto& field : fields) parts.push_back({field.data(), field.size()});
  ::sd_journal_sendv(parts.data(), static_cast<int>(parts.size()));
}

}  // namespace karsa
