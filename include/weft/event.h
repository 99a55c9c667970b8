#pragma once

#include <cstddef>

namespace weft {

namespace detail {
class Call;
class EventState;
}  // namespace detail

// Tells when operations have completed. Give it to one operation, or to any number as their group, and use
// it again at any time. One thread uses an event at a time.
class Event {
 public:
  Event() = default;
  Event(Event&& other) noexcept;
  Event& operator=(Event&& other) noexcept;
  // Pending operations go on, and still use their buffers.
  ~Event();

  // The operations that have not completed. Makes no progress.
  std::size_t pending() const;
  // Makes progress once, and tells whether all have completed.
  bool test();
  // Once all have completed, this and test() throw the first failure among them, one time.
  void wait();

 private:
  friend class detail::Call;

  detail::EventState* state_ = nullptr;  // null until its first operation
};

}  // namespace weft
