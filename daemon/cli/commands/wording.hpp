// Values from the daemon, put into words. The results still have to go through terminal.hpp.
#pragma once

#include <functional>

#include "base/json.hpp"

namespace karsa::cli {

// Text as it is, null as nothing, and the rest as JSON.
std::string text_of(JsonView value);
// Empty parts are left out.
std::string joined(const std::vector<std::string>& parts, std::string_view separator = ", ");
// One line for each item of an array, whatever the items hold.
std::string lines_of(JsonView items, const std::function<std::string(JsonView)>& line_of);
// Such as "a=1, b=2".
std::string pairs_of(JsonView object);
// Such as "1 run" or "3 runs".
std::string counted(int64_t count, std::string_view noun);
std::string dollars(double amount);

// These take a run's frontmatter; the last two also a group of karsa/usage/get.
std::string duration_of(JsonView run);
int64_t total_tokens(JsonView usage);
// An unknown price is never shown as nothing spent.
std::string cost_of(JsonView usage);

// These take a day or an RFC 3339 time, and read it as it is written. Monday is 0.
size_t weekday_of(std::string_view day);
std::string_view weekday_name(size_t weekday);
std::string day_after(std::string_view day, int64_t days);
// Of an entry of a calendar: such as "09:00", or nothing if it has only a day.
std::string clock_of(JsonView entry);

}  // namespace karsa::cli
