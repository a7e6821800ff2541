#include "features/projects/system.hpp"

#include "features/approvals/proposal.hpp"
#include "features/projects/projects.hpp"

namespace karsa {
namespace {

struct SetUpSystem {
  static constexpr OpInfo info{
      "karsa/system/setup", Access::root, Mode::write, Base::server,
      "Make the System project, unless it exists. Agents made there get the System persona. karsa/member/add lets in "
      "the people who look after the server."};

  static json::value run(Call& call) {
    if (const auto existing =
            first_document(call.tx.db, in_collection({}, "project").also(field_is("_slug", kSystemSlug)))) {
      if (!is_system(*existing))
        fail(Reason::conflict, "{} has the slug `system`; its owner can change that with karsa/project/update",
             existing->id);
      return to_json(*existing);
    }
    auto project = projects().blank({}, {{"_slug", kSystemSlug}, {"name", "System"}, {"_system", true}});
    found_project(call, project);
    return to_json(project);
  }
};
BOOST_DESCRIBE_STRUCT(SetUpSystem, (), ())

}  // namespace

void declare_system_ops(Registry& registry) { registry.add<SetUpSystem>(); }

void require_person_or_system(const Call& call) {
  if (!call.caller.is_person() && !is_system(get_document(call.tx.db, call.caller.project.str())))
    fail(Reason::forbidden, "only a person, or an agent of the System project, may call {}", call.method);
}

void require_person_or_their_consent(const Call& call, const std::string& why) {
  require_person_or_system(call);
  if (!call.caller.is_person()) ask_for_consent(why);
}

}  // namespace karsa
