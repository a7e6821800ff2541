#include "cli/mcp/json_text.hpp"

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/utf8.hpp"

namespace karsa::cli {
namespace {

constexpr std::string_view kSpace = " \t\r\n";

json::value parsed(std::string_view text) {
  const auto mended = mend_json(text);
  json::parser parser({}, {.max_depth = 4 * kMaxJsonDepth});
  json::error_code error;
  const auto taken = std::string_view(mended).substr(0, parser.write(mended, error));
  if (error)
    fail(Reason::invalid, "line {} is not valid JSON ({})", std::ranges::count(taken, '\n') + 1, error.message());
  return parser.release();
}

std::string label_of(std::string_view key) { return json::serialize(json::string(key)) + ": "; }

JsonText::Path parent_of(const JsonText::Path& path) { return {path.begin(), path.end() - 1}; }

}  // namespace

JsonText::JsonText(std::string text) : text_(std::move(text)) {
  if (trim(without_bom(text_)).empty()) text_ += "{}\n";
  if (!parsed(without_bom(text_)).is_object()) fail(Reason::invalid, "it does not hold a JSON object");
  const auto members = children(*find({}));
  if (members.empty()) return;
  const auto margin = line_start(members.front().start);
  if (const auto indent = margin.substr(margin.find('\n') + 1); !indent.empty()) indent_ = indent;
}

size_t JsonText::skip_space(size_t at) const { return text_.find_first_not_of(kSpace, at); }

// The text is known to be valid.
size_t JsonText::skip_value(size_t at) const {
  if (!std::string_view("\"[{").contains(text_.substr(at, 1))) return text_.find_first_of(",]} \t\r\n", at);
  for (int depth = 0;; at = text_.find_first_of("\"[]{}", at)) {
    if (text_[at] == '"') {
      for (++at; text_[at] != '"';) at += text_[at] == '\\' ? 2U : 1U;
    } else {
      depth += text_[at] == '[' || text_[at] == '{' ? 1 : -1;
    }
    ++at;
    if (depth == 0) return at;
  }
}

std::vector<JsonText::Child> JsonText::children(const Child& container) const {
  std::vector<Child> found;
  const bool is_object = text_[container.value] == '{';
  if (!is_object && text_[container.value] != '[') return found;
  for (auto at = skip_space(container.value + 1); at < container.end - 1;) {
    Child child{std::to_string(found.size()), at, at, skip_value(at)};
    if (is_object) {
      child.key = parsed(text_.substr(at, child.end - at)).as_string();
      child.value = skip_space(skip_space(child.end) + 1);
      child.end = skip_value(child.value);
    }
    at = skip_space(skip_space(child.end) + 1);
    found.push_back(std::move(child));
  }
  return found;
}

std::optional<JsonText::Child> JsonText::find(const Path& path) const {
  const auto root = text_.find('{');
  Child found{"", root, root, text_.rfind('}') + 1};
  for (const auto& key : path) {
    const auto all = children(found);
    // Of two with one key, the harnesses take the last.
    const auto child = std::ranges::find(all.rbegin(), all.rend(), key, &Child::key);
    if (child == all.rend()) return std::nullopt;
    found = *child;
  }
  return found;
}

json::value JsonText::at(const Path& path) const {
  const auto found = find(path);
  return found ? parsed(text_.substr(found->value, found->end - found->value)) : json::value();
}

// The line break and indentation that the line at this place has, or would have.
std::string JsonText::line_start(size_t at) const {
  const auto first = text_.rfind('\n', at) + 1;
  return (text_.contains("\r\n") ? "\r\n" : "\n") + text_.substr(first, text_.find_first_not_of(" \t", first) - first);
}

std::string JsonText::formatted(const json::value& value, const std::string& margin) const {
  const auto inner = margin + indent_;
  std::vector<std::string> parts;
  for (const auto& item : JsonView(value).items()) parts.push_back(formatted(item, inner));
  for (const auto& [key, member] : JsonView(value).object()) parts.push_back(label_of(key) + formatted(member, inner));
  if (parts.empty()) return json::serialize(value);
  const std::string_view brackets = value.is_object() ? "{}" : "[]";
  return fmt::format("{}{}{}{}{}", brackets[0], inner, fmt::join(parts, "," + inner), margin, brackets[1]);
}

void JsonText::add(const Child& container, std::string_view label, const json::value& value) {
  const auto present = children(container);
  const auto outer = line_start(container.start);
  const auto margin = present.empty() ? outer + indent_ : line_start(present.back().start);
  const auto entry = fmt::format("{}{}{}", margin, label, formatted(value, margin));
  if (present.empty()) {
    text_.replace(container.value + 1, container.end - container.value - 2, entry + outer);
  } else {
    text_.insert(present.back().end, "," + entry);
  }
}

void JsonText::set(const Path& path, const json::value& value) {
  if (const auto old = find(path)) {
    if (at(path) != value) text_.replace(old->value, old->end - old->value, formatted(value, line_start(old->start)));
    return;
  }
  const auto parent = find(parent_of(path));
  if (!parent) return set(parent_of(path), json::object{{path.back(), value}});
  if (text_[parent->value] != '{') fail(Reason::invalid, "`{}` is not an object", fmt::join(parent_of(path), "."));
  add(*parent, label_of(path.back()), value);
}

void JsonText::append(const Path& array, const json::value& item) {
  const auto found = find(array);
  if (!found) return set(array, json::array(1, item));
  if (text_[found->value] != '[') fail(Reason::invalid, "`{}` is not an array", fmt::join(array, "."));
  add(*found, "", item);
}

void JsonText::erase(Path path) {
  const auto child = find(path);
  if (!child) return;
  path.pop_back();
  const auto parent = *find(path);
  const auto all = children(parent);
  const auto place = std::ranges::find(all, child->start, &Child::start);
  if (place != all.begin()) {
    text_.erase(place[-1].end, child->end - place[-1].end);
  } else if (all.size() > 1) {
    text_.erase(child->start, place[1].start - child->start);
  } else if (path.empty()) {
    text_.erase(parent.value + 1, parent.end - parent.value - 2);
  } else {
    erase(std::move(path));
  }
}

}  // namespace karsa::cli
