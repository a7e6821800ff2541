// Edits a JSON file's text in place, so that all else keeps its order, spacing and spelling.
#pragma once

#include "base/json.hpp"

namespace karsa::cli {

class JsonText {
 public:
  // Keys, and an array's indexes as text.
  using Path = std::vector<std::string>;

  // Throws unless the text is a JSON object or blank.
  explicit JsonText(std::string text);

  const std::string& text() const { return text_; }
  // Null if there is none.
  json::value at(const Path& path) const;
  // These make the objects on the way.
  void set(const Path& path, const json::value& value);
  void append(const Path& array, const json::value& item);
  // With each container that this leaves empty.
  void erase(Path path);

 private:
  struct Child {
    std::string key;
    size_t start;  // of the key, if it has one
    size_t value;
    size_t end;
  };

  size_t skip_space(size_t at) const;
  size_t skip_value(size_t at) const;
  std::vector<Child> children(const Child& container) const;
  std::optional<Child> find(const Path& path) const;
  void add(const Child& container, std::string_view label, const json::value& value);
  std::string line_start(size_t at) const;
  std::string formatted(const json::value& value, const std::string& margin) const;

  std::string text_;
  std::string indent_ = "  ";
};

}  // namespace karsa::cli
