#pragma once

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

namespace onnxmill::internal {

// A doubly linked list that owns its elements, with all links in one array. Edits take constant
// time as in std::list, but a walk reads one compact block and does not wait for memory at each
// step. An element goes by the number of its slot, which lasts until it is removed.
template <typename T>
class SlotList {
 public:
  // The slot that comes after the last element, and before the first.
  static constexpr int kEnd = 0;

  int64_t size() const { return size_; }

  // Returns the element's slot.
  int Insert(std::unique_ptr<T> element, int before = kEnd) {
    int slot = first_free_;
    if (slot == kEnd) {
      slot = static_cast<int>(links_.size());
      links_.emplace_back();
    }
    first_free_ = links_[slot].next;
    const int previous = std::exchange(links_[before].previous, slot);
    links_[previous].next = slot;
    links_[slot] = {std::move(element), previous, before};
    ++size_;
    return slot;
  }

  std::unique_ptr<T> Remove(int slot) {
    Link& link = links_[slot];
    links_[link.previous].next = link.next;
    links_[link.next].previous = link.previous;
    link.next = std::exchange(first_free_, slot);
    --size_;
    return std::move(link.element);
  }

  std::vector<T*> Elements() const {
    std::vector<T*> elements;
    elements.reserve(size_);
    for (int slot = links_[kEnd].next; slot != kEnd; slot = links_[slot].next)
      elements.push_back(links_[slot].element.get());
    return elements;
  }

 private:
  struct Link {
    std::unique_ptr<T> element;
    int previous = kEnd;
    int next = kEnd;  // Of a free slot: the next free one.
  };

  std::vector<Link> links_ = std::vector<Link>(1);
  int first_free_ = kEnd;
  int64_t size_ = 0;
};

}  // namespace onnxmill::internal
