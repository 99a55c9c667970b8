#include "tests/gpusim/driver/user_object.h"

#include <climits>
#include <thread>

#include "tests/gpusim/driver/call.h"

namespace weft::gpusim {
namespace {

using LiveObjects = std::map<CUuserObject, std::weak_ptr<UserObject>>;

std::shared_ptr<UserObject> find_user_object(CUuserObject handle, unsigned count) {
  const auto found = instance<LiveObjects>().find(handle);
  require(found != instance<LiveObjects>().end() && count > 0 && count <= INT_MAX);
  return found->second.lock();
}

}  // namespace

struct UserObject {
  UserObject(CUhostFn new_destroy, void* new_argument) : destroy(new_destroy), argument(new_argument) {}
  UserObject(const UserObject&) = delete;
  UserObject& operator=(const UserObject&) = delete;

  // No call waits for the program's destructor.
  ~UserObject() {
    instance<LiveObjects>().erase(handle());
    std::thread([function = destroy, data = argument] { run_callback([&] { function(data); }); }).detach();
  }

  CUuserObject handle() { return reinterpret_cast<CUuserObject>(this); }

  CUhostFn destroy;
  void* argument;
};

void References::add(CUuserObject handle, unsigned count) {
  counts_[find_user_object(handle, count)] += count;
}

void References::drop(CUuserObject handle, unsigned count) {
  const auto found = counts_.find(find_user_object(handle, count));
  require(found != counts_.end() && found->second >= count);
  found->second -= count;
  if (found->second == 0) {
    counts_.erase(found);
  }
}

References& References::of_program() {
  return instance<References>();
}

}  // namespace weft::gpusim

using namespace weft::gpusim;

CUresult cuUserObjectCreate(CUuserObject* handle, void* argument, CUhostFn destroy, unsigned count,
                            unsigned flags) {
  return call([&] {
    require(handle != nullptr && destroy != nullptr && count > 0 && count <= INT_MAX &&
            flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    const auto object = std::make_shared<UserObject>(destroy, argument);
    *handle = object->handle();
    instance<LiveObjects>()[*handle] = object;
    References::of_program().add(*handle, count);
  });
}

CUresult cuUserObjectRetain(CUuserObject handle, unsigned count) {
  return call([&] { References::of_program().add(handle, count); });
}

CUresult cuUserObjectRelease(CUuserObject handle, unsigned count) {
  return call([&] { References::of_program().drop(handle, count); });
}
