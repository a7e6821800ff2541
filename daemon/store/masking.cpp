#include "store/masking.hpp"

namespace karsa {

SecretIds secrets_of(Database& db, const ProjectId& project, const UserId& writer) {
  SecretIds secrets;
  for (auto rows = db.query(
           "SELECT id FROM document AS secret WHERE project = '' AND collection = 'secret' AND ("
           " frontmatter ->> '$._ownerId' IN (?2, (SELECT frontmatter ->> '$._created_by' FROM document WHERE id = ?1))"
           " OR EXISTS (SELECT 1 FROM document WHERE id = secret.frontmatter ->> '$._ownerId' AND +project = ?1)"
           " OR id IN (SELECT pick.secret FROM document AS app JOIN pick ON pick.app = app.id"
           "           WHERE app.project = ?1 AND app.collection = 'app')"
           " OR id IN (SELECT frontmatter ->> '$.secret_id' FROM document"
           "           WHERE project = ?1 AND collection IN ('connection', 'ingress')))",
           {project, writer});
       rows.next();)
    secrets.emplace(rows.text(0));
  return secrets;
}

std::string masked_in(Database& db, const ProjectId& project, std::string text, const UserId& writer) {
  return holds_a_secret(text) ? masked(std::move(text), secrets_of(db, project, writer)) : text;
}

}  // namespace karsa
