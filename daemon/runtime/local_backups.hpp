#pragma once

#include "base/layout.hpp"
#include "features/services.hpp"

namespace karsa {

class LocalBackups : public Backups {
 public:
  LocalBackups(const Layout& layout, Keyring& keyring, Automation& automation)
      : layout_(layout), keyring_(keyring), automation_(automation) {}

  void snapshot(const std::string& passphrase) override;
  void prepare_restore(const std::string& passphrase) override;

 private:
  const Layout& layout_;
  Keyring& keyring_;
  Automation& automation_;
};

// Before the database is opened. After a crash halfway, it goes on where it was.
void adopt_restored_state(const Layout& layout);

}  // namespace karsa
