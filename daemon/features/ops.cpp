#include "features/ops.hpp"

#include "features/agents/agents.hpp"
#include "features/agents/subscribers.hpp"
#include "features/apps/apps.hpp"
#include "features/chat/chats.hpp"
#include "features/chat/messages.hpp"
#include "features/collections/defaults.hpp"
#include "features/projects/projects.hpp"
#include "features/runs/runs.hpp"
#include "features/secrets/secrets.hpp"
#include "features/server/server.hpp"

namespace karsa {

const Registry& all_ops() {
  static const Registry ops = [] {
    Registry registry;
    for (const auto declare :
         {declare_server_ops, declare_pause_ops, declare_doctor_ops, declare_backup_ops, declare_member_ops,
          declare_project_ops, declare_collection_ops, declare_user_ops, declare_subscriber_ops, declare_chat_ops,
          declare_message_ops, declare_run_ops, declare_app_ops, declare_secret_ops}) {
      declare(registry);
    }
    return registry;
  }();
  return ops;
}

}  // namespace karsa
