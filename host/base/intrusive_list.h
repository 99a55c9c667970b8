#pragma once

namespace weft {

// The base of an object that can be in one IntrusiveList. It leaves the list when it is destroyed.
class ListNode {
 public:
  ListNode() = default;
  ListNode(const ListNode&) = delete;
  ListNode& operator=(const ListNode&) = delete;
  ~ListNode() { unlink(); }

  bool linked() const { return next_ != nullptr; }

  void unlink() {
    if (linked()) {
      previous_->next_ = next_;
      next_->previous_ = previous_;
      next_ = nullptr;
    }
  }

 private:
  template <class T>
  friend class IntrusiveList;

  ListNode* next_ = nullptr;
  ListNode* previous_ = nullptr;
};

// A list that borrows its elements and so never allocates.
template <class T>
class IntrusiveList {
 public:
  IntrusiveList() { ends_.next_ = ends_.previous_ = &ends_; }
  ~IntrusiveList() {
    while (!empty()) {
      ends_.next_->unlink();
    }
  }

  bool empty() const { return ends_.next_ == &ends_; }

  // Both give null past the end.
  T* first() const { return element(ends_.next_); }
  T* after(const ListNode& node) const { return element(node.next_); }

  void push_back(ListNode& node) {
    node.previous_ = ends_.previous_;
    node.next_ = &ends_;
    ends_.previous_->next_ = &node;
    ends_.previous_ = &node;
  }

  template <class Predicate>
  T* find(Predicate matches) const {
    T* candidate = first();
    while (candidate != nullptr && !matches(*candidate)) {
      candidate = after(*candidate);
    }
    return candidate;
  }

  // `visit` may unlink the element that it is given, but no other.
  template <class Visitor>
  void for_each(Visitor visit) const {
    for (T* current = first(); current != nullptr;) {
      T* next = after(*current);
      visit(*current);
      current = next;
    }
  }

 private:
  T* element(ListNode* node) const { return node == &ends_ ? nullptr : static_cast<T*>(node); }

  ListNode ends_;
};

}  // namespace weft
