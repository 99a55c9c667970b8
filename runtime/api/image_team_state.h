#pragma once

#include "coll/images.h"
#include "runtime/api/collective_arguments.h"
#include "weft/image_team.h"

namespace weft::detail {

class ImageTeamState {
 public:
  ImageTeamState(std::shared_ptr<Door> door, std::unique_ptr<coll::Images> images)
      : door_(std::move(door)), images_(std::move(images)) {}
  ImageTeamState(const ImageTeamState&) = delete;
  ImageTeamState& operator=(const ImageTeamState&) = delete;
  ~ImageTeamState() {
    const LaneGuard guard(door_->instance->lane());
    images_.reset();
  }

  const std::shared_ptr<Door>& door() const { return door_; }
  coll::Images& images() const { return *images_; }

 private:
  std::shared_ptr<Door> door_;
  std::unique_ptr<coll::Images> images_;
};

struct ImageTeamAccess {
  using Spaces = CollectiveAccess::Spaces;

  static const std::shared_ptr<ImageTeamState>& state(const ImageTeam& team) { return team.state_; }

  static CheckedCollective check(const Call& call, const ImageTeam::Image& image,
                                 const Collective& collective, Spaces spaces = Spaces::kFind);
  // There is one for each local image, and they agree.
  static std::vector<CheckedCollective> check(const Call& call, const ImageTeam& team,
                                              std::span<const Collective> by_image,
                                              Spaces spaces = Spaces::kFind);
};

inline const std::shared_ptr<Door>& door_of(const ImageTeam& team) {
  return ImageTeamAccess::state(team)->door();
}

inline coll::Images& images_of(const ImageTeam& team) {
  return ImageTeamAccess::state(team)->images();
}

}  // namespace weft::detail
