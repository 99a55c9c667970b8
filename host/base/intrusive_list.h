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
    if (ListNode* const next = next_) {
      ListNode* const previous = previous_;
      previous->next_ = next;
      next->previous_ = previous;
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

  T& front() const { return static_cast<T&>(*ends_.next_); }
  // Both give null past the end.
  T* first() const { return element(ends_.next_); }
  T* after(const ListNode& node) const { return element(node.next_); }

  void push_back(ListNode& node) { insert(node, *ends_.previous_, ends_); }
  void push_front(ListNode& node) { insert(node, ends_, *ends_.next_); }

  template <class Predicate>
  [[gnu::always_inline]] T* find(Predicate matches) const {
    for (ListNode* node = ends_.next_; node != &ends_; node = node->next_) {
      if (T& candidate = static_cast<T&>(*node); matches(candidate)) {
        return &candidate;
      }
    }
    return nullptr;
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
  static void insert(ListNode& node, ListNode& previous, ListNode& next) {
    node.previous_ = &previous;
    node.next_ = &next;
    previous.next_ = &node;
    next.previous_ = &node;
  }

  T* element(ListNode* node) const { return node == &ends_ ? nullptr : static_cast<T*>(node); }

  ListNode ends_;
};

}  // namespace weft
