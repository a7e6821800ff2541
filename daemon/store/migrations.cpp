#include "store/migrations.hpp"

#include <array>

#include "base/error.hpp"

namespace karsa {
namespace {

constexpr std::array kSteps{R"sql(
CREATE TABLE document (
  seq INTEGER PRIMARY KEY AUTOINCREMENT,
  id TEXT NOT NULL UNIQUE,
  project TEXT NOT NULL,  -- '' for what belongs to the server: projects, people and secrets
  collection TEXT NOT NULL,
  slug TEXT,
  frontmatter TEXT NOT NULL,
  body TEXT NOT NULL
) STRICT;
CREATE INDEX document_by_collection ON document (project, collection);
CREATE UNIQUE INDEX document_by_slug ON document (project, collection, slug) WHERE slug IS NOT NULL;
CREATE INDEX document_by_chat ON document (project, collection, frontmatter ->> '$.chat_id')
  WHERE frontmatter ->> '$.chat_id' IS NOT NULL;
CREATE INDEX document_by_user ON document (project, collection, frontmatter ->> '$.user_id')
  WHERE frontmatter ->> '$.user_id' IS NOT NULL;
CREATE INDEX document_by_subscriber ON document (project, collection, frontmatter ->> '$.user')
  WHERE frontmatter ->> '$.user' IS NOT NULL;
CREATE INDEX document_by_status ON document (project, collection, frontmatter ->> '$.status')
  WHERE frontmatter ->> '$.status' IS NOT NULL;

CREATE TABLE event (
  seq INTEGER PRIMARY KEY AUTOINCREMENT,
  project TEXT NOT NULL,
  type TEXT NOT NULL,
  payload TEXT NOT NULL,
  created_at INTEGER NOT NULL
) STRICT;
CREATE INDEX event_by_project ON event (project);

CREATE TABLE member (
  person TEXT NOT NULL,
  project TEXT NOT NULL,
  PRIMARY KEY (person, project)
) STRICT, WITHOUT ROWID;

CREATE TABLE remembered_reply (
  caller TEXT NOT NULL,
  key TEXT NOT NULL,
  request_digest TEXT NOT NULL,
  result TEXT NOT NULL,
  created_at INTEGER NOT NULL,
  UNIQUE (caller, key)
) STRICT;
CREATE INDEX remembered_reply_by_age ON remembered_reply (created_at);

CREATE TABLE conversation (
  agent TEXT NOT NULL,
  chat TEXT NOT NULL,
  run TEXT,                            -- the turn under way
  wake TEXT NOT NULL DEFAULT '',       -- the runner that holds `session`
  session TEXT NOT NULL DEFAULT '',
  cut_off INTEGER NOT NULL DEFAULT 0,  -- the last turn was interrupted
  PRIMARY KEY (agent, chat)
) STRICT, WITHOUT ROWID;
CREATE INDEX conversation_under_way ON conversation (agent) WHERE run IS NOT NULL;

-- A message that an agent has yet to answer.
CREATE TABLE delivery (
  seq INTEGER PRIMARY KEY,
  agent TEXT NOT NULL,
  chat TEXT NOT NULL,
  message TEXT NOT NULL,
  run TEXT,
  interruptions INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX delivery_by_conversation ON delivery (agent, chat);
CREATE INDEX delivery_waiting ON delivery (agent) WHERE run IS NULL;

CREATE TABLE transcript (
  seq INTEGER PRIMARY KEY AUTOINCREMENT,
  run TEXT NOT NULL,
  kind TEXT NOT NULL,
  text TEXT NOT NULL,
  created_at INTEGER NOT NULL
) STRICT;
CREATE INDEX transcript_by_run ON transcript (run);

-- One row. No turn starts beyond `max_turns`, which is 0 while the daemon stops.
CREATE TABLE admission (max_turns INTEGER NOT NULL) STRICT;
INSERT INTO admission VALUES (1);

CREATE TABLE pause (project TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;  -- '' for the whole server

-- Something outside the database that has yet to be brought in line with it.
CREATE TABLE chore (
  seq INTEGER PRIMARY KEY AUTOINCREMENT,
  kind TEXT NOT NULL,
  project TEXT NOT NULL,
  subject TEXT NOT NULL
) STRICT;
)sql"};

}  // namespace

std::span<const char* const> migrations() { return kSteps; }

void migrate(Database& database, const fs::path& file, std::span<const char* const> steps) {
  const auto version = static_cast<size_t>(database.integer("PRAGMA user_version"));
  if (version > steps.size()) {
    fail(Reason::unavailable, "{} has format {}, and this Karsa knows formats up to {}; install a newer Karsa",
         file.string(), version, steps.size());
  }
  if (version == steps.size()) return;
  if (version > 0) {
    const auto backup = fmt::format("{}.format-{}", file.string(), version);
    fs::remove(backup);
    database.execute("VACUUM INTO ?", {backup});
  }
  database.execute("BEGIN IMMEDIATE");
  try {
    for (const char* step : steps.subspan(version)) database.run_script(step);
    database.run_script(fmt::format("PRAGMA user_version = {}; COMMIT", steps.size()));
  } catch (const Error&) {
    database.roll_back();
    throw;
  }
}

}  // namespace karsa
