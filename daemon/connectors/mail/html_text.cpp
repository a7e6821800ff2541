#include "connectors/mail/html_text.hpp"

#include <libxml/HTMLparser.h>

#include <memory>

#include "base/text.hpp"
#include "base/utf8.hpp"

namespace karsa::connectors::mail {
namespace {

constexpr size_t kMaxHtmlBytes = size_t{2} << 20U;
constexpr size_t kMetaWithinBytes = 4096;

std::string_view view(const xmlChar* text) { return text == nullptr ? "" : reinterpret_cast<const char*>(text); }

std::optional<std::string_view> attribute(const xmlNode& element, std::string_view name) {
  for (const auto* one = element.properties; one != nullptr; one = one->next) {
    if (view(one->name) == name) return one->children == nullptr ? "" : trim(view(one->children->content));
  }
  return std::nullopt;
}

bool is_unseen(const xmlNode& element) {
  const auto style = replace_all(to_lower(attribute(element, "style").value_or("")), " ", "");
  return is_one_of(view(element.name), {"script", "style", "title", "template"}) || attribute(element, "hidden") ||
         style.contains("display:none");
}

size_t line_ends_around(std::string_view name) {
  if (is_one_of(name, {"p", "h1", "h2", "h3", "h4", "h5", "h6", "blockquote", "pre", "hr"})) return 2;
  return is_one_of(name, {"div", "table", "tr", "ul", "ol", "li", "dt", "dd", "section", "article", "header", "footer",
                          "center", "address"})
             ? 1
             : 0;
}

class Page {
 public:
  // Returns whether what it holds is seen.
  bool enter(const xmlNode& node) {
    if (node.type == XML_TEXT_NODE) add(view(node.content));
    if (node.type != XML_ELEMENT_NODE || is_unseen(node)) return false;
    const auto name = view(node.name);
    line_ends_ = name == "br" ? std::min<size_t>(line_ends_ + 1, 2) : std::max(line_ends_, line_ends_around(name));
    if (name == "pre") ++preformatted_;
    if (name == "li") add("- ");
    if (const auto alt = attribute(node, "alt").value_or(""); name == "img" && !alt.empty())
      add("[" + std::string(alt) + "]");
    return true;
  }

  void leave(const xmlNode& element) {
    const auto name = view(element.name);
    const auto link = attribute(element, "href").value_or("");
    if (name == "a" && link.contains(':') && !text_.ends_with(link.starts_with("mailto:") ? link.substr(7) : link))
      add(" (" + std::string(link) + ")");
    if (name == "pre") --preformatted_;
    if (name == "td" || name == "th") gap_ = '\t';
    line_ends_ = std::max(line_ends_, line_ends_around(name));
  }

  const std::string& text() const { return text_; }

 private:
  void add(std::string_view words) {
    for (const char letter : replace_all(std::string(words), "\xC2\xA0", " ")) {
      if (preformatted_ == 0 && std::string_view(" \t\r\n\f").contains({&letter, 1})) {
        if (gap_ == 0) gap_ = ' ';
        continue;
      }
      if (!text_.empty()) text_.append(line_ends_, '\n');
      if (!text_.empty() && line_ends_ == 0 && gap_ != 0) text_ += gap_;
      line_ends_ = 0;
      gap_ = 0;
      text_ += letter;
    }
  }

  std::string text_;
  // What is due before the next letter.
  size_t line_ends_ = 0;
  char gap_ = 0;
  int preformatted_ = 0;
};

}  // namespace

std::string html_to_text(std::string_view html) {
  constexpr unsigned kOptions = unsigned{HTML_PARSE_RECOVER} | HTML_PARSE_NOERROR | HTML_PARSE_NOWARNING |
                                HTML_PARSE_NONET | HTML_PARSE_IGNORE_ENC | XML_PARSE_HUGE;
  const auto read = first_bytes(html, kMaxHtmlBytes);
  const std::unique_ptr<xmlDoc, decltype(&::xmlFreeDoc)> document(
      ::htmlReadMemory(read.data(), static_cast<int>(read.size()), nullptr, "UTF-8", kOptions), ::xmlFreeDoc);
  Page page;
  // A loop, as elements may nest deeper than the stack allows.
  for (const xmlNode* node = document ? document->children : nullptr; node != nullptr; node = node->next) {
    bool is_seen = page.enter(*node);
    for (; is_seen && node->children != nullptr; is_seen = page.enter(*node)) node = node->children;
    if (is_seen) page.leave(*node);
    for (; node->next == nullptr && node->parent != nullptr && node->parent->type == XML_ELEMENT_NODE;
         page.leave(*node))
      node = node->parent;
  }
  return to_utf8(page.text()) + (read.size() < html.size() ? "\n[Only the first 2 MiB of its HTML were read.]" : "");
}

std::string charset_in_html(std::string_view bytes) {
  constexpr std::string_view kKey = "charset=";
  const auto head = to_lower(bytes.substr(0, kMetaWithinBytes));
  const auto key = head.find(kKey, head.find("<meta"));
  const auto start = key == std::string::npos ? key : head.find_first_not_of("\"' ", key + kKey.size());
  return start == std::string::npos ? "" : head.substr(start, head.find_first_of("\"' ;/>", start) - start);
}

}  // namespace karsa::connectors::mail
