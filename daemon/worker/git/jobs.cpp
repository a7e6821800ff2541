#include "worker/git/jobs.hpp"

namespace karsa {

void do_git_job(std::string_view /*request*/) {}

}  // namespace karsa
