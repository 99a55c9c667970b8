#include "coll/gpu/commons.h"

namespace weft::coll::gpu {

Workspace& Commons::workspace_in(const device::Context& context) {
  for (Workspace& workspace : workspaces_) {
    if (&workspace.context() == &context) {
      return workspace;
    }
  }
  return workspaces_.emplace_back(context, static_cast<int>(settings_.gpu_teams), &lane_.lock());
}

void Commons::note_once(const std::string& note) {
  if (notes_.insert(note).second) {
    report(note);
  }
}

void Commons::explain_staging(const Collective& call, const std::string& cause) {
  if (reduces(call.kind) && notes_.insert(cause).second) {
    report(concat(name_of(call.kind), " on GPU buffers goes through the host: ", cause));
  }
}

}  // namespace weft::coll::gpu
