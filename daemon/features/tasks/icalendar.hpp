// Tasks as the events of an RFC 5545 calendar.
#pragma once

#include "store/documents.hpp"

namespace karsa {

std::string to_icalendar(const std::vector<Document>& tasks);

}  // namespace karsa
