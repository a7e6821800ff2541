// `karsa-worker sql DIR` serves DIR/project.db until its input ends. Several may serve one file at once.
// It reads one JSON request a line, and writes one reply a line. Send a request only after the last one's reply.
//
//   {"sql": text, "params": array | object | null, "write": bool, "outside": bool}
//     -> {"rows": [{column: value}], "changes": n, "last_insert_rowid": n, "outside": bool}
//     or {"error": {"reason": Reason, "message": text}, "outside": bool}
//   {"snapshot": true}
//     -> {} once DIR/snapshot.db is a consistent copy, or an error as above
//
// A request is one transaction. Without `write` it is one statement, which cannot write. With `write` and no params
// it may be several; `rows` then holds the rows of all, and `changes` their sum.
//
// Booleans bind as 0 and 1, arrays and objects as JSON text. A blob comes back as {"base64": text}, an infinity as
// "Infinity" or "-Infinity", and a second column called id as "id:1".
//
// A request that is `outside`, or that reads a marked table, marks the tables that it writes. A reply is `outside`
// if the request read a marked table.
#pragma once

#include <functional>
#include <optional>

#include "base/json.hpp"
#include "worker/sql_connection.hpp"

namespace karsa {

class ProjectSql {
 public:
  // Hears true when a request's own SQL starts, and false when it has ended, before any commit.
  using OnRunning = std::function<void(bool)>;

  explicit ProjectSql(fs::path folder, const SqlLimits& limits = {}, OnRunning on_running = [](bool) {});

  json::object answer(const json::value& request);

 private:
  void open_once();
  void snapshot() const;

  fs::path folder_;
  SqlLimits limits_;
  OnRunning on_running_;
  // Held open so that the end of a request's connection does not checkpoint and remove the WAL.
  std::optional<SqlConnection> anchor_;
};

}  // namespace karsa
