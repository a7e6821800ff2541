// karsa doctor: what to check is read from the store, and the checks run outside it.
#include "features/projects/projects.hpp"
#include "features/runs/plan.hpp"
#include "features/server/server.hpp"

namespace karsa {
namespace {

using Check = std::function<std::vector<Finding>()>;

// `try_it` says what it found, or throws.
Check simple_check(std::string name, std::function<std::string()> try_it) {
  return [name = std::move(name), try_it = std::move(try_it)]() -> std::vector<Finding> {
    try {
      return {{name, Verdict::ok, try_it()}};
    } catch (const std::exception& error) {
      return {{name, Verdict::failed, error.what()}};
    }
  };
}

Check harness_check(const Call& call, const std::string& name, const Document& agent, bool deep) {
  try {
    return simple_check(name, [&doctor = call.services.doctor, deep,
                               plan = plan_harness(call.tx.db, call.services.catalog, {.agent = UserId(agent.id)})] {
      auto found = doctor.check_harness(plan);
      if (!deep || !plan.manifest->provider) return found;
      doctor.rehearse(plan);
      return found + "; it starts with Karsa's flags and reaches the model proxy";
    });
  } catch (const Error& error) {
    return simple_check(name, [error]() -> std::string { throw Error(error); });
  }
}

Check confinement_check(Doctor& doctor, const std::string& name, const Placement& placement) {
  return [&doctor, name, placement]() -> std::vector<Finding> {
    try {
      auto findings = doctor.try_confinement(placement);
      for (auto& finding : findings) finding.check = name;
      return findings;
    } catch (const std::exception& error) {
      return {{name, Verdict::failed, error.what()}};
    }
  };
}

void add_project_checks(const Call& call, const Document& project, bool deep, std::vector<Check>& checks) {
  auto& db = call.tx.db;
  const ProjectId id(project.id);
  if (project["path"]) {
    const auto folder = shared_by(db, project.creator().str(), project["path"].text(), true);
    checks.push_back(simple_check(project.slug(), [&host = call.services.host, folder] {
      host.try_folders({folder});
      return folder.path + " can be shared";
    }));
  }
  for (const auto& app : list_documents(db, {in_collection(id, "app")})) {
    const auto agent = first_document(db, in_collection(id, "user").also(field_is("wake", app["wake"].text())));
    if (app["enabled"].is_true() && agent)
      checks.push_back(harness_check(call, project.slug() + "/" + app.slug(), *agent, deep));
  }
  if (const auto agent = deep ? first_document(db, in_collection(id, "user")) : std::nullopt) {
    checks.push_back(confinement_check(call.services.doctor, project.slug() + "/@" + agent->slug(),
                                       plan_placement(db, {.agent = UserId(agent->id)})));
  }
}

struct Diagnose {
  static constexpr OpInfo info{"karsa/server/diagnose", Access::people, Mode::read, Base::server,
                               "Check the machine, and the caller's projects and their enabled apps. Gives an array of "
                               "`{check, verdict, detail}`; a verdict is `ok`, `warning` or `failed`."};
  OptionalParam<bool> deep{"Also start each harness, and try a sandbox's walls from inside."};

  json::value run(Call& call) const {
    std::vector<Check> checks{[&doctor = call.services.doctor] { return doctor.check_machine(); }};
    for (const auto& project : list_documents(call.tx.db, {projects_of(call.caller)}))
      add_project_checks(call, project, deep->value_or(false), checks);
    return call.then([checks]() -> Call::Step {
      json::array findings;
      for (const auto& check : checks) {
        for (const auto& found : check())
          findings.push_back(
              json::object{{"check", found.check}, {"verdict", name_of(found.verdict)}, {"detail", found.detail}});
      }
      return [findings](Call& /*call*/) { return findings; };
    });
  }
};
BOOST_DESCRIBE_STRUCT(Diagnose, (), (deep))

}  // namespace

void declare_doctor_ops(Registry& registry) { registry.add<Diagnose>(); }

}  // namespace karsa
