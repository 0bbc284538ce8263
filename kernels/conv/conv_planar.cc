// A task first stages the input that it reads: as planes, padded, and with each phase of the last
// axis's stride apart. Every term of an output is then at a fixed offset from its first.
// The planes of a pointwise layer are like that already.
#include "kernels/conv/conv_planar.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "kernels/conv/conv_methods.h"
#include "kernels/conv/planar_tiles.h"
#include "kernels/vector/transpose.h"

namespace openatc {
namespace {

// A task's planes should stay in L1, and must stay in L2.
constexpr int64_t kWantedFloats = 6 << 10;
constexpr int64_t kMaxFloats = 64 << 10;
constexpr int64_t kMaxSupportedFloats = 1 << 20;
// Whole tiles of any shape, even with 16 lanes.
constexpr int64_t kTaskPixels = kPixelRunStep * kPanelColumns;
constexpr int64_t kColumnUnit = kTaskPixels / 4;
constexpr int64_t kTasksPerThread = 4;
constexpr int64_t kFarFloats = 192 << 10;
constexpr int64_t kAheadFloats = 1024;
constexpr int64_t kMaxPrefetches = 32;  // for one run

int64_t Reach(const WindowAxis& axis) { return (axis.kernel - 1) * axis.dilation; }

// The sizes of a task, and of its staged input [channel][depth tap][row tap][phase][row][column].
struct Plan {
  explicit Plan(const ConvShape& conv) : shape(conv) {
    if (shape.window.IsPointwise()) {
      x.input = x.output = shape.window.output_pixels();
    } else {
      x = shape.window.last();
      y = shape.window.BeforeLast(1);
      z = shape.window.BeforeLast(2);
    }
    period = x.stride / std::gcd(x.stride, x.dilation);
    phases = std::min(x.kernel, period);
    // Transposes want a vector of channels.
    if (!shape.is_x_planar || !shape.is_y_planar) {
      groups = std::min(shape.groups, DivideUp(kPanelColumns, shape.group_inputs()));
    }
    columns = std::min(x.output, kColumnUnit);
    row_tasks = y.output;
  }

  // Grows a task from the least that it can be.
  void Fit(int threads) {
    const int64_t units = shape.window.batch * z.output * DivideUp(shape.groups, groups);
    const int64_t parts = threads == 1 ? 1 : DivideUp(threads * kTasksPerThread, units);
    const int64_t most_pixels = std::max(kColumnUnit, DivideUp(x.output * y.output, parts));
    const auto grow = [&](int64_t& size, int64_t step, int64_t limit, int64_t enough) {
      int64_t low = size / step;  // fits
      for (int64_t high = DivideUp(limit, step); low < high;) {
        const int64_t middle = (low + high + 1) / 2;
        size = std::min(limit, middle * step);
        const bool fits = floats() <= (size <= enough ? kMaxFloats : kWantedFloats);
        fits ? low = middle : high = middle - 1;
      }
      // Equal parts.
      const int64_t count = DivideUp(limit, std::max<int64_t>(low, 1) * step);
      size = std::min(limit, RoundUpTo(DivideUp(limit, count), step));
    };
    grow(columns, kColumnUnit, x.output, y.output > 1 ? x.output : kTaskPixels);
    if (y.output == 1) columns = std::min(columns, RoundUpTo(most_pixels, kColumnUnit));
    if (columns < x.output) return;
    grow(rows, 1, y.output, std::max(4 * Reach(y), DivideUp(kTaskPixels, columns)));
    row_tasks = std::max(DivideUp(y.output, rows), std::min(parts, y.output));
    // Joined rows that start within a cache line would store every vector across two.
    const int64_t aligned = kPanelColumns / std::gcd(kPanelColumns, columns);
    if (joins_rows() && 2 * aligned * row_tasks <= y.output) row_unit = aligned;
    rows = std::min(y.output, DivideUp(DivideUp(y.output, row_unit), row_tasks) * row_unit);
    if (rows < y.output) return;
    const int64_t unit = groups;
    grow(groups, unit, shape.groups, 0);
    if (threads > 1) groups = std::min(groups, RoundUpTo(DivideUp(shape.groups, threads), unit));
  }

  // A task's last run then overlaps the one before, so it needs a whole one.
  bool ReadsInPlace(const ConvData& data) const {
    return PixelLanesReadInPlace(shape) && (x.output - 1) % columns >= kPanelColumns - 1 &&
           InputPlane(data) <= INT32_MAX / (shape.input_channels + 1);
  }
  int64_t InputPlane(const ConvData& data) const {
    return data.x_plane != 0 ? data.x_plane : shape.window.input_pixels();
  }

  // Where no two outputs share a row, each tap has a sheet of just the rows that it reads.
  int64_t row_step() const { return y.Overlaps() ? 1 : y.stride; }
  int64_t row_taps() const { return y.Overlaps() ? 1 : y.kernel; }
  int64_t sheets() const { return z.kernel * row_taps() * phases; }
  bool joins_rows() const { return columns == x.output && PixelLanesJoinRows(y, x); }
  int64_t StagedRows(int64_t count) const {
    return y.Overlaps() ? ((count - 1) * y.stride) + Reach(y) + 1 : count;
  }
  int64_t StagedWidth(int64_t count) const { return count + (Reach(x) / x.stride); }
  int64_t pitch() const {
    return joins_rows() ? columns : RoundUpTo(StagedWidth(columns), kPanelColumns);
  }
  // With room for a copy's overrun.
  int64_t sheet() const {
    return RoundUpTo(StagedRows(rows) * pitch(), kPanelColumns) + kPanelColumns;
  }
  // An odd number of cache lines, so that planes fall into different sets of the cache.
  static int64_t Odd(int64_t floats) {
    return (DivideUp(floats, kPanelColumns) | 1) * kPanelColumns;
  }
  int64_t plane() const { return Odd(sheets() * sheet()); }
  int64_t result_plane() const { return shape.is_y_planar ? 0 : Odd(rows * columns); }
  int64_t floats() const {
    return groups * (shape.group_inputs() * plane() + shape.group_outputs() * result_plane());
  }

  int64_t tasks() const {
    return shape.window.batch * DivideUp(shape.groups, groups) * z.output * row_tasks *
           DivideUp(x.output, columns);
  }
  int64_t FirstRow(int64_t task) const {
    return std::min(y.output, DivideUp(y.output, row_unit) * task / row_tasks * row_unit);
  }

  const ConvShape& shape;
  WindowAxis z;
  WindowAxis y;
  WindowAxis x;
  int64_t period;  // taps so far apart have the same phase
  int64_t phases;
  int64_t groups = 1;
  int64_t row_tasks;
  int64_t row_unit = 1;
  int64_t rows = 1;  // at most
  int64_t columns;
};

struct Task {
  Task(const Plan& plan, int64_t index) {
    const auto take = [&index](int64_t size, int64_t step) {
      const int64_t count = DivideUp(size, step);
      const int64_t begin = index % count * step;
      index /= count;
      return IndexRange{begin, std::min(size, begin + step)};
    };
    columns = take(plan.x.output, plan.columns);
    const IndexRange row_task = take(plan.row_tasks, 1);
    rows = {plan.FirstRow(row_task.begin), plan.FirstRow(row_task.end)};
    depth = take(plan.z.output, 1).begin;
    groups = take(plan.shape.groups, plan.groups);
    image = index;
  }

  IndexRange columns;
  IndexRange rows;
  int64_t depth;
  IndexRange groups;
  int64_t image;
};

// The offset of each term, in the order of the weights: [tap][input].
std::span<const int32_t> ListOffsets(const Plan& p, const PlanarFilter& filter, int64_t plane,
                                     int32_t* offsets) {
  const int32_t* const begin = offsets;
  for (int64_t i = filter.first_taps[0]; i < p.z.kernel; ++i) {
    for (int64_t j = filter.first_taps[1]; j < p.y.kernel; ++j) {
      for (int64_t k = filter.first_taps[2]; k < p.x.kernel; ++k) {
        const int64_t sheet =
            (((i * p.row_taps()) + (j % p.row_taps())) * p.phases) + (k % p.period);
        const int64_t first = (sheet * p.sheet()) + (j / p.row_taps() * p.y.dilation * p.pitch()) +
                              (k / p.period * p.period * p.x.dilation / p.x.stride);
        for (int64_t input = 0; input < p.shape.group_inputs(); ++input) {
          *offsets++ = static_cast<int32_t>(first + (input * plane));
        }
      }
    }
  }
  return {begin, offsets};
}

using FilterOffsets = std::array<std::span<const int32_t>, kMaxPlanarFilters>;

class Worker {
 public:
  Worker(ScratchCursor& scratch, const Plan& plan)
      : p_(plan),
        tiles_(ActivePlanarTiles()),
        inputs_(plan.shape.group_inputs()),
        outputs_(plan.shape.group_outputs()),
        plane_(plan.plane()),
        pitch_(plan.pitch()),
        staged_(scratch.Take<float>((plan.groups * inputs_ * plane_) + (3 * kPanelColumns))),
        results_(scratch.Take<float>(plan.groups * outputs_ * plan.result_plane())),
        runs_(scratch.Take<PixelRun>((plan.rows * DivideUp(plan.columns, tiles_.lanes)) +
                                     kPixelRunStep)) {
    // So the padding ends, and the copy begins, with a cache line.
    const int64_t padding =
        StepsInside(-plan.x.pad_begin, plan.x.stride, plan.columns, plan.x.input).begin;
    if (staged_ != nullptr) staged_ += RoundUpTo(padding, kPanelColumns) - padding;
  }

  void Run(const Task& task, const ConvData& data, std::span<const PlanarFilter> filters,
           const FilterOffsets& offsets) const {
    const ConvShape& shape = p_.shape;
    const bool is_in_place = p_.ReadsInPlace(data);
    if (!is_in_place) Stage(task, data);
    const int64_t pixels = task.rows.size() * task.columns.size();
    const int64_t pixel =
        (((task.depth * p_.y.output) + task.rows.begin) * p_.x.output) + task.columns.begin;
    const int64_t channel = task.groups.begin * outputs_;
    const int64_t channels = task.groups.size() * outputs_;
    const int64_t image_pixels = shape.window.output_pixels();
    const int64_t y_plane =
        !shape.is_y_planar ? p_.result_plane() : (data.y_plane != 0 ? data.y_plane : image_pixels);
    float* y = shape.is_y_planar
                   ? data.y + (((task.image * shape.output_channels) + channel) * y_plane) + pixel
                   : results_;
    const int64_t first_input = (task.image * shape.input_channels) + (task.groups.begin * inputs_);
    const int64_t plane = is_in_place ? p_.InputPlane(data) : plane_;
    const SplitActivation activation(data.activation);
    PlanarProduct product{.x = is_in_place ? data.x + (first_input * plane) + pixel : staged_,
                          .runs = ListRuns(task, is_in_place),
                          .low = activation.low,
                          .high = activation.high,
                          .y_plane = y_plane};
    PrefetchNextTask(task, data, product);
    for (int64_t group = task.groups.begin; group < task.groups.end; ++group) {
      if (group > task.groups.begin) product.x += inputs_ * plane;
      for (size_t i = 0; i < filters.size(); ++i) {
        const int64_t first = (group * outputs_) + filters[i].outputs.begin;
        product.offsets = offsets[i];
        product.weights = filters[i].weights;
        product.column = filters[i].column + (group * filters[i].group_columns);
        product.outputs = filters[i].outputs.size();
        product.bias = data.bias != nullptr ? data.bias + first : nullptr;
        product.y = y + ((first - channel) * y_plane);
        tiles_.multiply(product);
      }
    }
    ActivateRows(activation.rest, y, channels, pixels, y_plane);
    if (shape.is_y_planar) return;
    TransposeFloats(
        y, channels, pixels, y_plane,
        data.y + (((task.image * image_pixels) + pixel) * shape.output_channels) + channel,
        shape.output_channels);
  }

 private:
  // Only where the next task's input follows this one's in memory.
  void PrefetchNextTask(const Task& task, const ConvData& data, PlanarProduct& product) const {
    const ConvShape& shape = p_.shape;
    const bool has_whole_planes = p_.rows * p_.columns == shape.window.output_pixels();
    if (shape.is_x_planar ? inputs_ > 1 && !has_whole_planes : p_.groups < shape.groups) return;
    if (p_.y.input == 0) return;
    const int64_t row =
        std::clamp<int64_t>(p_.y.InputAt(task.rows.end - 1, p_.y.kernel - 1), 0, p_.y.input - 1);
    const int64_t pixel =
        (((p_.z.InputAt(task.depth, p_.z.kernel - 1) * p_.y.input) + row) * p_.x.input) +
        p_.x.InputAt(task.columns.end, 0);
    const int64_t x_plane = p_.InputPlane(data);
    const int64_t channel = (task.image * shape.input_channels) + (task.groups.end * inputs_) - 1;
    const int64_t end = shape.is_x_planar ? (channel * x_plane) + pixel
                                          : ((task.image * shape.window.input_pixels()) + pixel) *
                                                shape.input_channels;
    product.upcoming = reinterpret_cast<uintptr_t>(data.x) + (end * sizeof(float));
    product.upcoming_lines = std::min<int64_t>(
        kMaxPrefetches, inputs_ * p_.x.stride * p_.y.stride * tiles_.lanes / kPanelColumns);
  }

  std::span<const PixelRun> ListRuns(const Task& task, bool are_whole) const {
    const int64_t rows = p_.joins_rows() ? 1 : task.rows.size();
    const int64_t width = task.rows.size() / rows * task.columns.size();
    const int64_t row_floats = p_.y.stride / p_.row_step() * pitch_;
    size_t count = 0;
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < width; column += tiles_.lanes) {
        if (are_whole) column = std::min(column, width - tiles_.lanes);
        runs_[count++] = {static_cast<int32_t>((row * row_floats) + column),
                          static_cast<int32_t>(std::min(tiles_.lanes, width - column)),
                          (row * width) + column};
      }
    }
    std::fill_n(runs_ + count, kPixelRunStep, PixelRun{});
    return {runs_, count};
  }

  // The part of the input that one sheet holds, for the first channel.
  struct Sheet {
    IndexRange rows;  // of the staged ones, those inside the input
    IndexRange columns;
    int64_t pixel;  // in the image, of the first value inside
    float* to;
  };

  void Stage(const Task& task, const ConvData& data) const {
    const int64_t rows = p_.StagedRows(task.rows.size());
    const int64_t width = p_.StagedWidth(task.columns.size());
    for (int64_t index = 0; index < p_.sheets(); ++index) {
      const int64_t depth = p_.z.InputAt(task.depth, index / p_.phases / p_.row_taps());
      const int64_t top = p_.y.InputAt(task.rows.begin, index / p_.phases % p_.row_taps());
      const int64_t left = p_.x.InputAt(task.columns.begin, index % p_.phases);
      Sheet sheet{StepsInside(top, p_.row_step(), rows, p_.y.input),
                  StepsInside(left, p_.x.stride, width, p_.x.input), 0,
                  staged_ + (index * p_.sheet())};
      if (depth < 0 || depth >= p_.z.input || sheet.columns.size() == 0) sheet.rows = {};
      sheet.pixel =
          (((depth * p_.y.input) + top + (sheet.rows.begin * p_.row_step())) * p_.x.input) + left +
          (sheet.columns.begin * p_.x.stride);
      if (p_.shape.is_x_planar) {
        CopyPlanes(task, data, sheet, rows, width);
      } else {
        TransposePixels(task, data, sheet, rows, width);
      }
    }
  }

  void WriteZeros(float* to, IndexRange rows, int64_t width) const {
    if (rows.size() == 0) return;
    tiles_.copy_rows({nullptr, 1, {}, width, to + (rows.begin * pitch_), rows.size(), 0, pitch_});
  }

  void CopyPlanes(const Task& task, const ConvData& data, const Sheet& sheet, int64_t rows,
                  int64_t width) const {
    const int64_t x_plane = p_.InputPlane(data);
    const int64_t first = (task.image * p_.shape.input_channels) + (task.groups.begin * inputs_);
    const int64_t channels = task.groups.size() * inputs_;
    // Each plane gives too little for the hardware to foresee the next.
    const bool is_far =
        inputs_ > 1 && p_.shape.input_channels * x_plane >= kFarFloats && sheet.to == staged_;
    const int64_t ahead = is_far ? x_plane * DivideUp(kAheadFloats, rows * width) : 0;
    if (rows == 1 && sheet.rows.size() == 1) {
      return tiles_.copy_rows({data.x + (first * x_plane) + sheet.pixel, p_.x.stride, sheet.columns,
                               width, sheet.to, channels, x_plane, plane_, ahead});
    }
    for (int64_t channel = 0; channel < channels; ++channel) {
      float* to = sheet.to + (channel * plane_);
      WriteZeros(to, {0, sheet.rows.begin}, width);
      if (sheet.rows.size() > 0) {
        tiles_.copy_rows({data.x + ((first + channel) * x_plane) + sheet.pixel, p_.x.stride,
                          sheet.columns, width, to + (sheet.rows.begin * pitch_), sheet.rows.size(),
                          p_.row_step() * p_.x.input, pitch_, ahead});
      }
      WriteZeros(to, {sheet.rows.end, rows}, width);
    }
  }

  void TransposePixels(const Task& task, const ConvData& data, const Sheet& sheet, int64_t rows,
                       int64_t width) const {
    const int64_t stride = p_.shape.input_channels;
    const int64_t channels = task.groups.size() * inputs_;
    for (int64_t channel = 0; channel < channels; ++channel) {
      float* to = sheet.to + (channel * plane_);
      const bool is_padded = sheet.columns.size() < width;
      WriteZeros(to, {0, is_padded ? rows : sheet.rows.begin}, width);
      if (!is_padded) WriteZeros(to, {sheet.rows.end, rows}, width);
    }
    for (int64_t row = 0; row < sheet.rows.size(); ++row) {
      const int64_t pixel = (task.image * p_.shape.window.input_pixels()) + sheet.pixel +
                            (row * p_.row_step() * p_.x.input);
      TransposeFloats(data.x + (pixel * stride) + (task.groups.begin * inputs_),
                      sheet.columns.size(), channels, p_.x.stride * stride,
                      sheet.to + ((sheet.rows.begin + row) * pitch_) + sheet.columns.begin, plane_);
    }
  }

  const Plan& p_;
  const PlanarTiles& tiles_;
  int64_t inputs_;
  int64_t outputs_;
  int64_t plane_;
  int64_t pitch_;
  float* staged_;
  float* results_;
  PixelRun* runs_;
};

int64_t Terms(const ConvShape& shape) { return shape.window.taps() * shape.group_inputs(); }

}  // namespace

bool PixelLanesSupport(ConvAlgorithm algorithm, const ConvShape& shape) {
  using enum ConvAlgorithm;
  if (algorithm != kDirect && algorithm != kDepthwise && algorithm != kGrouped) return false;
  if (shape.window.axes.size() > 3 || shape.group_inputs() == 0) return false;
  double spanned = static_cast<double>(shape.group_inputs());
  for (const WindowAxis& axis : shape.window.axes) {
    spanned *= static_cast<double>(axis.kernel) * static_cast<double>(axis.dilation);
    if (axis.stride > kMaxFloats) return false;
  }
  return spanned <= kMaxSupportedFloats && Plan(shape).floats() <= kMaxSupportedFloats;
}

PlanarFilter WholeFilter(ConvAlgorithm algorithm, const ConvShape& shape, const float* weights) {
  const int64_t outputs = shape.group_outputs();
  return {weights,
          0,
          IsChannelwise(algorithm) ? outputs : RoundUpTo(outputs, kPanelColumns),
          {0, outputs}};
}

size_t PixelLanesScratchBytes(const ConvShape& shape, size_t filters, int threads) {
  Plan plan(shape);
  plan.Fit(threads);
  ScratchCursor scratch;
  for (size_t i = 0; i < filters; ++i) scratch.Take<int32_t>(Terms(shape));
  return scratch.used() + (threads * WorkerBytes<Worker>(plan));
}

void ConvolveInPixelLanes(const ConvShape& shape, std::span<const PlanarFilter> filters,
                          const ConvData& data, ThreadPool* pool) {
  Plan plan(shape);
  plan.Fit(pool != nullptr ? pool->size() : 1);
  ScratchCursor shared(data.scratch);
  FilterOffsets offsets;
  for (size_t i = 0; i < filters.size(); ++i) {
    offsets[i] = ListOffsets(plan, filters[i],
                             plan.ReadsInPlace(data) ? plan.InputPlane(data) : plan.plane(),
                             shared.Take<int32_t>(Terms(shape)));
  }
  const size_t worker_bytes = WorkerBytes<Worker>(plan);
  RunTasks(pool, ThreadsWorthUsing(pool, 2 * shape.multiply_adds()), plan.tasks(),
           [&](int64_t task, int worker) {
             ScratchCursor scratch(data.scratch + shared.used() + (worker * worker_bytes));
             Worker(scratch, plan).Run(Task(plan, task), data, filters, offsets);
           });
}

}  // namespace openatc
