// Collectives among images: the threads or GPUs of a team's processes.

#pragma once

#include <memory>
#include <span>

#include "weft/collective.h"
#include "weft/team.h"

namespace weft {

namespace detail {
class ImageTeamState;
struct ImageTeamAccess;
}  // namespace detail

// A team whose ranks are images. They are ranked by process, and then by their local index; a Collective's
// root and blocks count in these ranks. Copies refer to the same team, and dropping the last waits for
// nobody.
//
// All images make the same calls in the same order. An image calls for itself, or its process calls for all
// its images at once, and processes may differ in that.
class ImageTeam {
 public:
  class Image;

  // Collective. The counts may differ, and are at least 1.
  ImageTeam(const Team& processes, int local_count);
  // There is no move, which would leave a team empty.
  ImageTeam(const ImageTeam&) = default;
  ImageTeam& operator=(const ImageTeam&) = default;
  ~ImageTeam() = default;

  int size() const;
  int local_count() const;
  Image image(int local_index) const;
  // `process` is a rank of the team of processes, and so is the result of process_of().
  int count_of(Rank process) const;
  Rank first_image_of(Rank process) const;
  Rank process_of(Rank image) const;

  // ---- For all local images, while none of them is in a call of its own. Each takes a collective for each
  // image, and is otherwise the call of a Team. If one collective is refused, none has begun.

  void run(std::span<const Collective> by_image) const;
  void start(std::span<const Collective> by_image, Event& event) const;
  PersistentCollective prepare(std::span<const Collective> by_image) const;

 private:
  friend struct detail::ImageTeamAccess;

  std::shared_ptr<detail::ImageTeamState> state_;
};

// One of this process's images. One thread uses it at a time, and the calls are those of a Team.
//
// Images that block at the same time need a thread each, and so RuntimeOptions::Threads::kMultiple. One
// thread can serve several with start().
class ImageTeam::Image {
 public:
  Rank rank() const { return rank_; }
  int local_index() const { return local_index_; }
  const ImageTeam& team() const { return team_; }

  void run(const Collective& collective) const;
  void start(const Collective& collective, Event& event) const;
  PersistentCollective prepare(const Collective& collective) const;

 private:
  friend class ImageTeam;

  Image(const ImageTeam& team, int local_index, Rank rank)
      : team_(team), local_index_(local_index), rank_(rank) {}

  ImageTeam team_;
  int local_index_;
  Rank rank_;
};

}  // namespace weft
