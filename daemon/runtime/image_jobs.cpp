#include "runtime/image_jobs.hpp"

#include "base/text.hpp"
#include "base/utf8.hpp"
#include "runtime/jobs.hpp"
#include "runtime/launch_spec.hpp"

namespace karsa {
namespace {

constexpr uint32_t kMemoryMb = 512;
// From this value of EXIF's orientation on, a viewer gives the image a quarter turn.
constexpr int kFirstTurned = 5;

}  // namespace

CleanImage run_image_job(const Context& context, const std::string& bytes) {
  const LaunchFolder folder(context.folders.new_launch(), {{"image", bytes}});
  auto end = try_job(context, {.command = {"sh", "/karsa/share/jobs/clean-image.sh", "/karsa/config/image"},
                               .folders = {mount_of_state(folder.path(), "/karsa/config", helper::Access::read_only)},
                               .time_limit = std::chrono::seconds(30),
                               .limits = {.memory_mb = kMemoryMb}});
  const auto why = excerpt(to_utf8(end.errors), 200);
  if (end.code == 1) fail(Reason::invalid, "the image is damaged; save it again. {}", why.substr(0, why.find(" - /")));
  if (!end.failure.empty()) fail(Reason::unavailable, "could not clean the image: {}. {}", end.failure, why);

  const auto line_end = end.output.find('\n');
  auto facts = split(std::string_view(end.output).substr(0, line_end), ' ');
  facts.resize(3);
  CleanImage image{"", to_number<int>(facts[0]).value_or(0), to_number<int>(facts[1]).value_or(0)};
  if (image.width <= 0 || image.height <= 0)
    fail(Reason::invalid, "the image is damaged; save it again. It has no size");
  if (to_number<int>(facts[2]) >= kFirstTurned) std::swap(image.width, image.height);
  image.bytes = std::move(end.output.erase(0, line_end + 1));
  return image;
}

}  // namespace karsa
