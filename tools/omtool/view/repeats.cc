#include "tools/omtool/view/repeats.h"

#include <algorithm>
#include <numeric>

#include "base/cancellation.h"

namespace openatc::omtool {
namespace {

// A smaller saving is not worth a reader's clicks.
constexpr size_t kMinHiddenNodes = 16;
// The search takes the number of nodes times this.
constexpr size_t kMaxBlockNodes = 2000;

// Nodes in which each is like the one `period` places on, as far as there is one.
struct Stretch {
  size_t begin;
  size_t end;
  size_t period;

  size_t count() const { return (end - begin) / period; }
  size_t hidden() const { return count() < 2 ? 0 : (count() - 1) * period; }
};

// `depth` is the number of nodes of the stretch that come before `a`.
bool AreAlike(const Link& a, const Link& b, size_t period, size_t depth) {
  const auto agree = [&](size_t ours, size_t theirs) {
    // What comes from outside, as the first block's input does, may come from anywhere.
    const auto is_outside = [&](size_t reach) { return reach == 0 || reach > depth; };
    return (ours == theirs && ours <= period) || (is_outside(ours) && is_outside(theirs));
  };
  return a.op == b.op &&
         std::equal(a.reach.begin(), a.reach.end(), b.reach.begin(), b.reach.end(), agree);
}

void AddStretches(const std::vector<Link>& links, size_t period, std::vector<Stretch>& found) {
  size_t begin = 0;
  for (size_t i = 0; i + period <= links.size(); ++i) {
    const auto is_alike = [&](size_t depth) {
      return i + period < links.size() && AreAlike(links[i], links[i + period], period, depth);
    };
    if (is_alike(i - begin)) continue;
    const Stretch stretch = {begin, i + period, period};
    if (stretch.hidden() >= kMinHiddenNodes) found.push_back(stretch);
    begin = is_alike(0) ? i : i + 1;
  }
}

// For each place, how many of the nodes before it are read at or after it.
std::vector<int> CountCrossings(const std::vector<Link>& links) {
  std::vector<size_t> last_reader(links.size());
  for (size_t i = 0; i < links.size(); ++i) {
    last_reader[i] = i;
    for (const size_t reach : links[i].reach) last_reader[i - reach] = i;
  }
  std::vector<int> crossings(links.size() + 1);
  for (size_t i = 0; i < links.size(); ++i) {
    ++crossings[i + 1];
    --crossings[last_reader[i] + 1];
  }
  std::partial_sum(crossings.begin(), crossings.end(), crossings.begin());
  return crossings;
}

Stretch LongestFreePart(const Stretch& stretch, const std::vector<bool>& is_taken) {
  Stretch best = {0, 0, stretch.period};
  for (size_t i = stretch.begin, begin = i; i < stretch.end; ++i) {
    if (is_taken[i]) begin = i + 1;
    if (i + 1 - begin > best.end - best.begin) best = {begin, i + 1, stretch.period};
  }
  return best;
}

}  // namespace

Result<std::vector<Repeat>> FindRepeats(const std::vector<Link>& links) {
  std::vector<Stretch> stretches;
  for (size_t period = 1; period <= std::min(kMaxBlockNodes, links.size() / 2); ++period) {
    RETURN_IF_ERROR(CheckCancellation());
    AddStretches(links, period, stretches);
  }
  std::ranges::stable_sort(stretches, std::greater(), &Stretch::hidden);

  const std::vector<int> crossings = CountCrossings(links);
  std::vector<bool> is_taken(links.size());
  std::vector<Repeat> repeats;
  for (const Stretch& whole : stretches) {
    RETURN_IF_ERROR(CheckCancellation());
    const Stretch part = LongestFreePart(whole, is_taken);
    if (part.hidden() < kMinHiddenNodes) continue;
    // Spare nodes leave a choice of where a block starts. People cut where the fewest edges cross.
    const auto second = crossings.begin() + static_cast<ptrdiff_t>(part.begin + part.period);
    const auto spare = static_cast<ptrdiff_t>((part.end - part.begin) % part.period);
    const size_t shift = std::min_element(second, second + spare + 1) - second;
    const Repeat& repeat =
        repeats.emplace_back(Repeat{part.begin + shift, part.period, part.count()});
    for (size_t i = repeat.first; i < repeat.end(); ++i) is_taken[i] = true;
  }
  std::ranges::sort(repeats, std::less(), &Repeat::first);
  return repeats;
}

}  // namespace openatc::omtool
