// How text that Karsa does not vouch for is put before a model.
#pragma once

#include <string>
#include <string_view>

namespace karsa {

// The lines that go before and after such a text. Its author cannot know the tag, and so cannot close it.
struct Fence {
  std::string opening;
  std::string closing;
};
// `source` completes "It comes from ...".
Fence fence_for(std::string_view source);
std::string fenced(std::string_view text, std::string_view source);

}  // namespace karsa
