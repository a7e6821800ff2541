// A project's own SQL. It runs in a sandbox, on a file of its own, so a slow or hostile query touches nothing else.
#pragma once

#include "api/op.hpp"

namespace karsa {

void declare_sql_ops(Registry& registry);

// For an effect. Runs one request, and throws its error.
using SqlRunner = std::function<json::value(const std::string& sql, const json::value& params)>;
// `work` gives the call's result. Whatever it reads of a marked table marks the caller.
json::value with_sql(Call& call, Mode mode, std::function<json::value(const SqlRunner&)> work);

}  // namespace karsa
