#pragma once

#include "base/layout.hpp"
#include "features/services.hpp"
#include "runtime/tools.hpp"

namespace karsa {

class LocalDoctor : public Doctor {
 public:
  LocalDoctor(const Context& context, const Layout& layout, Tools& tools, Keyring& keyring)
      : context_(context), layout_(layout), tools_(tools), keyring_(keyring) {}

  std::vector<Finding> check_machine() override;
  std::string check_harness(const HarnessPlan& plan) override;
  void rehearse(const HarnessPlan& plan) override;
  std::vector<Finding> try_confinement(const Placement& placement) override;

 private:
  const Context& context_;
  const Layout& layout_;
  Tools& tools_;
  Keyring& keyring_;
};

}  // namespace karsa
