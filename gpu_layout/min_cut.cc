#include "gpu_layout/min_cut.h"

#include <algorithm>
#include <deque>
#include <numeric>

namespace graft::layout {
namespace {

// Push-relabel, first in first out. Methods that augment along paths need a sweep for each path length, and a deep
// model has thousands. Excess that cannot reach the sink stays where it is, since only the cut is wanted.
class Preflow {
 public:
  Preflow(int size, std::span<const Pipe> pipes)
      : size_(size), first_(size + 1), arcs_(2 * pipes.size()), heights_(size), excess_(size) {
    for (const Pipe& pipe : pipes) {
      ++first_[pipe.from + 1];
      ++first_[pipe.to + 1];
    }
    std::partial_sum(first_.begin(), first_.end(), first_.begin());
    next_ = first_;
    for (const Pipe& pipe : pipes) {
      const int forward = next_[pipe.from]++;
      const int backward = next_[pipe.to]++;
      arcs_[forward] = {pipe.to, backward, pipe.capacity};
      arcs_[backward] = {pipe.from, forward, pipe.reverse_capacity};
    }
  }

  std::vector<bool> Cut() {
    for (Arc& arc : ArcsOf(kSource)) Push(kSource, arc, arc.room);
    MeasureHeights();
    for (; !active_.empty(); active_.pop_front()) {
      Discharge(active_.front());
      if (relabel_work_ > std::ssize(arcs_)) MeasureHeights();
    }
    MeasureHeights();
    std::vector<bool> reaches_sink(size_);
    for (int vertex = 0; vertex < size_; ++vertex) reaches_sink[vertex] = heights_[vertex] < size_;
    return reaches_sink;
  }

 private:
  struct Arc {
    int to;
    int reverse;
    int64_t room;
  };

  std::span<Arc> ArcsOf(int vertex) { return {arcs_.data() + first_[vertex], arcs_.data() + first_[vertex + 1]}; }

  void Push(int from, Arc& arc, int64_t amount) {
    if (amount > 0 && excess_[arc.to] == 0 && arc.to > kSink) active_.push_back(arc.to);
    arc.room -= amount;
    arcs_[arc.reverse].room += amount;
    excess_[from] -= amount;
    excess_[arc.to] += amount;
  }

  // Sets each height to the distance to the sink, or to `size_` if there is no way there.
  void MeasureHeights() {
    std::ranges::fill(heights_, size_);
    heights_[kSink] = 0;
    reached_.assign(1, kSink);
    for (size_t i = 0; i < reached_.size(); ++i) {
      const int vertex = reached_[i];
      for (const Arc& arc : ArcsOf(vertex)) {
        if (heights_[arc.to] < size_ || arc.to == kSource || arcs_[arc.reverse].room == 0) continue;
        heights_[arc.to] = heights_[vertex] + 1;
        reached_.push_back(arc.to);
      }
    }
    next_ = first_;
    relabel_work_ = 0;
  }

  void Discharge(int vertex) {
    while (excess_[vertex] > 0 && heights_[vertex] < size_) {
      if (next_[vertex] == first_[vertex + 1]) {
        Relabel(vertex);
      } else if (Arc& arc = arcs_[next_[vertex]]; arc.room > 0 && heights_[arc.to] < heights_[vertex]) {
        Push(vertex, arc, std::min(arc.room, excess_[vertex]));
      } else {
        ++next_[vertex];
      }
    }
  }

  void Relabel(int vertex) {
    heights_[vertex] = size_;
    for (const Arc& arc : ArcsOf(vertex)) {
      if (arc.room > 0) heights_[vertex] = std::min(heights_[vertex], heights_[arc.to] + 1);
    }
    next_[vertex] = first_[vertex];
    relabel_work_ += std::ssize(ArcsOf(vertex));
  }

  int size_;
  std::vector<int> first_;  // Where each vertex's arcs start.
  std::vector<int> next_;   // The first of them that may still take a push.
  std::vector<Arc> arcs_;
  std::vector<int> heights_;
  std::vector<int64_t> excess_;
  std::deque<int> active_;
  std::vector<int> reached_;
  int64_t relabel_work_ = 0;
};

}  // namespace

std::vector<bool> MinimumCut(int num_vertices, std::span<const Pipe> pipes) {
  return Preflow(num_vertices, pipes).Cut();
}

}  // namespace graft::layout
