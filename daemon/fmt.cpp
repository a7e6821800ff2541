// The library karsa_fmt; see CMakeLists.txt.
#include <fmt/format.h>
