// What nearly every source includes. The build precompiles it; no source includes it.
#pragma once

#include <format>

// <chrono> brings std::format, which each source would instantiate, unused, for most of a second. libstdc++ makes these
// declarations itself, but only for C++20.
#if _GLIBCXX_RELEASE == 16
namespace std::__format {
extern template _Sink_iter<char> __do_vformat_to<char, 1>(_Sink_iter<char>, string_view, format_context&);
extern template _Sink_iter<wchar_t> __do_vformat_to<wchar_t, 1>(_Sink_iter<wchar_t>, wstring_view, wformat_context&);
}  // namespace std::__format
#endif

#include <fmt/format.h>

#include <algorithm>
#include <boost/describe.hpp>
#include <boost/json.hpp>
#include <filesystem>
#include <functional>
#include <future>
#include <map>
#include <ranges>
#include <set>
#include <thread>
#include <variant>
