#include "gpu_layout/assignment.h"

#include <algorithm>

#include "gpu_layout/min_cut.h"

namespace graft::layout {

static_assert(Assignment::kStays == kSource && Assignment::kTurns == kSink);

void Assignment::Link(Items<int> choices, Cost cost) {
  if (cost == 0 || choices.size() < 2) return;
  links_.push_back({static_cast<uint32_t>(linked_choices_.size()), static_cast<uint32_t>(choices.size()), cost});
  linked_choices_.insert(linked_choices_.end(), choices.begin(), choices.end());
}

std::vector<bool> Assignment::Solve() const {
  DisjointSets sets = ties_;
  for (const int choice : forced_) {
    if (sets.Find(choice) != kStays) sets.Join(choice, kTurns);
  }

  std::vector<Pipe> pipes;
  pipes.reserve(linked_choices_.size() * 2);
  // Choices that must agree are one vertex.
  std::vector<int> vertices(size_);
  int num_vertices = 0;
  for (int choice = 0; choice < size_; ++choice) {
    const int least = sets.Find(choice);
    vertices[choice] = least == choice ? num_vertices++ : vertices[least];
  }
  std::vector<int> ends;
  for (const Linked& link : links_) {
    ends.clear();
    for (const int choice : ChoicesOf(link)) {
      if (const int end = vertices[choice]; ends.empty() || end != ends.back()) ends.push_back(end);
    }
    if (ends.size() < 2) continue;
    std::ranges::sort(ends);
    ends.erase(std::ranges::unique(ends).begin(), ends.end());
    if (ends.size() < 2 || ends[1] == kTurns) continue;  // The same in every plan.
    if (ends.size() == 2) {
      pipes.push_back({ends[0], ends[1], link.cost, link.cost});
      continue;
    }
    if (ends[0] < kFirstOpen) {
      // The cost is paid if any differs from the one that is fixed, which takes one vertex and half the pipes.
      const int hub = num_vertices++;
      for (const int end : ends) {
        const bool inward = (end == ends[0]) == (ends[0] == kStays);
        pipes.push_back({inward ? end : hub, inward ? hub : end, link.cost});
      }
      continue;
    }
    // Every path between two of them leads through one pipe, so a cut pays once however it splits them.
    const int entry = num_vertices++;
    const int exit = num_vertices++;
    pipes.push_back({entry, exit, link.cost});
    for (const int end : ends) {
      pipes.push_back({end, entry, link.cost});
      pipes.push_back({exit, end, link.cost});
    }
  }

  const std::vector<bool> cut = MinimumCut(num_vertices, pipes);
  std::vector<bool> turns(size_);
  for (int choice = 0; choice < size_; ++choice) turns[choice] = cut[vertices[choice]];
  return turns;
}

Cost Assignment::CostOf(const std::vector<bool>& turns) const {
  Cost total = 0;
  for (const Linked& link : links_) {
    const bool first = turns[linked_choices_[link.first]];
    if (std::ranges::any_of(ChoicesOf(link), [&](int choice) { return turns[choice] != first; })) total += link.cost;
  }
  return total;
}

std::vector<std::vector<int>> Assignment::Regions(const std::vector<bool>& turns) const {
  DisjointSets sets = ties_;
  for (const Linked& link : links_) {
    int previous = kStays;
    for (const int choice : ChoicesOf(link)) {
      if (choice < kFirstOpen || !turns[choice]) continue;
      if (previous != kStays) sets.Join(previous, choice);
      previous = choice;
    }
  }
  std::vector<std::vector<int>> regions;
  std::vector<int> region_of(size_);
  for (int choice = kFirstOpen; choice < size_; ++choice) {
    if (!turns[choice]) continue;
    const int least = sets.Find(choice);
    if (least == choice) {
      region_of[choice] = static_cast<int>(regions.size());
      regions.emplace_back();
    }
    regions[region_of[least]].push_back(choice);
  }
  return regions;
}

}  // namespace graft::layout
