// How approvals are shown, wherever they are decided.
#pragma once

#include <cstdio>

#include "base/json.hpp"

namespace karsa::cli {

// Ready for the stream, without a final newline. Every row begins with the frame, so no text can step out of it.
std::string framed(std::string_view heading, std::string_view text, std::string_view footer, FILE* stream);
std::string framed_card(JsonView card, std::string_view footer, FILE* stream);
std::string how_to_decide(JsonView card);

bool is_question(JsonView card);
bool takes_always(JsonView card);
// These take what karsa/approval/decide gave.
std::string outcome_of(JsonView decided);
bool went_wrong(JsonView decided);

}  // namespace karsa::cli
