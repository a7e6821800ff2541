// Whose secrets are masked in a project's text. Were it everyone's, anybody could test guesses at another's secret, or
// blot a phrase out of others' messages by making it a secret.
#pragma once

#include "base/known_secrets.hpp"
#include "store/database.hpp"

namespace karsa {

// Those of its owner, its agents and the text's writer, and those that are picked or connected in it.
SecretIds secrets_of(Database& db, const ProjectId& project, const UserId& writer = {});
std::string masked_in(Database& db, const ProjectId& project, std::string text, const UserId& writer = {});

}  // namespace karsa
