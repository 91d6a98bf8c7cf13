#pragma once

#include <algorithm>
#include <concepts>
#include <optional>
#include <span>

#include <weft/core/index.hpp>
#include <weft/core/isa.hpp>
#include <weft/kernels/off_stack.hpp>
#include <weft/kernels/product/blocked.hpp>
#include <weft/kernels/product/convolution.hpp>
#include <weft/kernels/product/lookahead.hpp>
#include <weft/kernels/product/matrix.hpp>
#include <weft/kernels/product/micro_kernel.hpp>
#include <weft/kernels/product/output.hpp>
#include <weft/kernels/product/range_done.hpp>
#include <weft/kernels/product/tap_pointers.hpp>
#include <weft/kernels/product/winograd_exceptions.hpp>
#include <weft/kernels/product/winograd_tiles.hpp>
#include <weft/kernels/product/winograd_transforms.hpp>
#include <weft/kernels/threads.hpp>

// A 3 x 3 convolution as 16 matrix products of transformed tiles and transformed weights. A slab
// of tiles and a block of weights are transformed just before they meet, so that both stay in the
// second-level cache and no transformed copy of the whole is ever kept.
namespace weft::detail::inline WEFT_ISA::products::winograd {

template <std::floating_point T>
class TiledConvolution {
 public:
  /// `direct` is the same convolution as a plain product, for tiles that are not finite: the
  /// transforms would turn an infinity into NaN, and can overflow where the plain sum does not.
  TiledConvolution(const Convolution<T>& conv, const BlockedProduct<T>& direct,
                   std::span<const NineWeights> exceptions)
      : conv_(conv),
        direct_(direct),
        exceptions_(exceptions),
        tiles_(tiles_of(conv.window)),
        slabs_(ceil_div(output_pixels(tiles_), most_tiles)),
        blocks_(ceil_div(conv.filters, block_filters)),
        block_channels_(ceil_div(tiles_.channels, ceil_div(tiles_.channels, most_channels))) {
    if (slabs_ > 1) slabs_ = round_up(slabs_, 2);
  }

  void run(RangeDone done) const {
    // Reporting on the way ties threads to whole slabs, so it needs enough of those.
    const bool reports = done && slabs_ >= 8;
    const Index unit = reports ? blocks_ : 1;
    const double cycles = static_cast<double>(output_pixels(tiles_) * conv_.filters) *
                          static_cast<double>(8 * tiles_.channels) / vector_size<T>;
    parallel_for(slabs_ * blocks_ / unit, cycles, [&](Index first, Index last) {
      run_tasks({first * unit, last * unit}, reports ? done : RangeDone{});
    });
    if (!reports) report_all(output_pixels(conv_.window) * conv_.filters, done);
  }

 private:
  static constexpr Index most_tiles = 9 * wide_tile_rows;
  static constexpr Index most_channels = 64;
  static constexpr Index block_filters = winograd::block_filters<T>;

  using Windows = const T* [most_tiles][4][4];

  struct Scratch {
    Planes<T> pixels;
    Planes<T> weights;
    Planes<T> products;
    T* zeros;
    Windows& windows;  // The pixels under each tile of the slab.
  };

  Scratch lay_out(std::optional<OffStackArray<T>>& memory, Windows& windows) const {
    const Index tiles = std::min(most_tiles, output_pixels(tiles_));
    const Index pitch = round_up(tiles_.channels, vector_size<T>);
    Scratch scratch{
        {nullptr, pitch, Planes<T>::stride_for(tiles * pitch)},
        {nullptr, block_filters, Planes<T>::stride_for(block_channels_ * block_filters)},
        {nullptr, block_filters, Planes<T>::stride_for(tiles * block_filters)},
        nullptr,
        windows};
    const Index strides =
        scratch.pixels.plane_stride + scratch.weights.plane_stride + scratch.products.plane_stride;
    scratch.pixels.data = memory.emplace(plane_count * strides + pitch).data();
    scratch.weights.data = scratch.pixels.at(plane_count, 0);
    scratch.products.data = scratch.weights.at(plane_count, 0);
    scratch.zeros = scratch.products.at(plane_count, 0);
    write_zeros(scratch.zeros, pitch);
    return scratch;
  }

  /// A task is one block of filters on one slab.
  struct Task {
    IndexInterval slab;
    IndexInterval filters;
  };
  Task task_at(Index number) const {
    return {share(output_pixels(tiles_), wide_tile_rows, number / blocks_ % slabs_, slabs_),
            IndexInterval{0, conv_.filters}.piece(number % blocks_ * block_filters, block_filters)};
  }

  [[gnu::noinline]] void run_tasks(IndexInterval numbers, RangeDone done) const {
    std::optional<OffStackArray<T>> memory;
    Windows windows;
    const Scratch scratch = lay_out(memory, windows);
    for (Index number = numbers.first; number < numbers.last; ++number) {
      const Task task = task_at(number);
      const bool is_first = number == numbers.first;
      if (is_first || task.filters.first == 0) transform_slab(task.slab, scratch);
      for (Index channel = 0; channel < tiles_.channels; channel += block_channels_) {
        if (is_first || has_several_blocks())
          transform_block(channels_from(channel), task.filters, scratch.weights);
        Upcoming upcoming;
        look_ahead(task, channel, task_at(number + 1), upcoming);
        multiply_planes(task, channels_from(channel), scratch, upcoming[0]);
      }
      const IndexInterval spoiled{write_tiles(task, scratch), task.slab.last};
      for_each_stretch(conv_.window, spoiled,
                       [&](IndexInterval pixels) { direct_.run_part(pixels, task.filters, {}); });
      if (done && task.filters.last == conv_.filters) {
        for_each_stretch(conv_.window, task.slab, [&](IndexInterval pixels) {
          done(pixels.first * conv_.filters, pixels.last * conv_.filters);
        });
      }
    }
  }

  bool has_several_blocks() const { return blocks_ > 1 || block_channels_ < tiles_.channels; }
  IndexInterval channels_from(Index channel) const {
    return IndexInterval{0, tiles_.channels}.piece(channel, block_channels_);
  }
  GemmMatrix<const T> weights_of(Index tap, Index channel, IndexInterval filters) const {
    const Index row = tap * tiles_.channels + channel;
    return submatrix(weight_matrix(conv_), {row, row + channels_from(channel).size()}, filters);
  }

  /// A chain: nine taps of weights, the result, the images, and an end.
  using Upcoming = Lookahead[12];

  /// Lists what the transforms will touch after the block that starts at `channel`.
  [[gnu::noinline]] void look_ahead(const Task& task, Index channel, const Task& next,
                                    Upcoming& upcoming) const {
    const IndexInterval channels = channels_from(channel);
    const bool is_last = channels.last == tiles_.channels;
    const Index taps = has_several_blocks() && !conv_.widen ? 9 : 0;
    const Index fetches = plane_count * (task.slab.size() / wide_tile_rows) * channels.size() *
                          (task.filters.size() / panel_width<T>) / turns_per_fetch / (taps + 2);
    Lookahead* link = upcoming;
    const auto add = [&](const GemmMatrix<const T>& part) {
      *link = Lookahead(part, fetches, link + 1);
      ++link;
    };
    for (Index tap = 0; tap < taps; ++tap) {
      add(is_last ? weights_of(tap, 0, next.filters)
                  : weights_of(tap, channels.last, task.filters));
    }
    if (!is_last || slabs_ == 1) return;
    // Roughly: a slab's pixels are consecutive, and the images have the rows of the result.
    const Window& window = conv_.window;
    const Index pixels = 4 * task.slab.size();
    add({&result_matrix(conv_)(first_pixel(window, task.slab.first), task.filters.first), pixels,
         task.filters.size(), conv_.filters, 1});
    const Index pixel = first_pixel(window, next.slab.first);
    const Index row = pixel / window.x.output;
    const Index new_row = row / window.y.output * window.y.input + row % window.y.output + 1;
    if (next.filters.first == 0 && new_row + 1 < window.images * window.y.input) {
      const Index column = std::min(pixel % window.x.output, window.x.input);
      add({conv_.images + (new_row * window.x.input + column) * window.channels, pixels,
           window.channels, window.channels, 1});
    }
  }

  std::span<const NineWeights> exceptions_of(IndexInterval filters) const {
    const auto from = [&](Index filter) {
      return std::partition_point(exceptions_.begin(), exceptions_.end(),
                                  [&](NineWeights kernel) { return kernel.filter < filter; });
    };
    return {from(filters.first), from(filters.last)};
  }

  /// Transforms the weights of some channels and filters, without the exceptions.
  void transform_block(IndexInterval channels, IndexInterval filters, Planes<T> weights) const {
    T room[9 * block_filters];
    for (Index i = 0; i < channels.size(); ++i) {
      transform_weights(read_kernels(conv_, channels.first + i, filters, room), weights.at(0, i),
                        weights.plane_stride);
    }
    for (const auto [channel, filter] : exceptions_of(filters)) {
      if (channel < channels.first || channel >= channels.last) continue;
      for (Index plane = 0; plane < plane_count; ++plane)
        weights.at(plane, channel - channels.first)[filter - filters.first] = 0;
    }
  }

  /// The 4 x 4 pixels from a row and a column on. Those in the padding are `zeros`.
  [[gnu::always_inline]] void find_pixels(const T* (&pixels)[4][4], Index image, Index top,
                                          Index left, const T* zeros) const {
    const Index height = tiles_.y.input;
    const Index width = tiles_.x.input;
    for (Index i = 0; i < 4; ++i) {
      const Index row = top + i;
      for (Index j = 0; j < 4; ++j) {
        const Index column = left + j;
        const bool inside = row >= 0 && row < height && column >= 0 && column < width;
        pixels[i][j] =
            inside ? conv_.images + ((image * height + row) * width + column) * tiles_.channels
                   : zeros;
      }
      keep_as_loop();
    }
  }

  [[gnu::noinline]] void transform_slab(IndexInterval slab, const Scratch& scratch) const {
    const Planes<T> to = scratch.pixels;
    for_each_run(tiles_, slab, [&](const PixelRun run) {
      Index left = run.x;
      for (Index tile = run.places.first; tile < run.places.last; ++tile, left += 2) {
        find_pixels(scratch.windows[tile], run.image, run.y, left, scratch.zeros);
        transform_pixels(scratch.windows[tile], tiles_.channels, to.at(0, tile), to.plane_stride);
      }
    });
  }

  [[gnu::noinline]] void multiply_planes(const Task& task, IndexInterval channels,
                                         const Scratch& scratch, Lookahead& upcoming) const {
    const Index tiles = task.slab.size();
    const Index filters = task.filters.size();
    const T* rows[round_up(most_tiles, narrow_tile_rows)];
    for (Index i = 0; i < round_up(tiles, narrow_tile_rows); ++i) {
      rows[i] = scratch.pixels.at(0, std::min(i, tiles - 1));
      keep_as_loop();
    }
    for (Index plane = 0; plane < plane_count; ++plane) {
      const RowSegment<T> segment{rows, plane * scratch.pixels.plane_stride + channels.first,
                                  channels.size()};
      for (Index column = 0; column < filters; column += panel_width<T>) {
        const GemmMatrix<T> c{scratch.products.at(plane, 0) + column, tiles,
                              round_up(std::min(panel_width<T>, filters - column), vector_size<T>),
                              block_filters, 1};
        multiply_panel<T>({&segment, 1, 1}, {scratch.weights.at(plane, 0) + column, block_filters},
                          {c, T{1}, channels.first == 0 ? T{0} : T{1}}, upcoming);
      }
    }
  }

  /// Stops at the first tile that is not finite and returns it, or else the end of the slab.
  [[gnu::noinline]] Index write_tiles(const Task& task, const Scratch& scratch) const {
    const Planes<T> products = scratch.products;
    const auto [slab, filters] = task;
    const Index height = conv_.window.y.output;
    const Index width = conv_.window.x.output;
    const Index pitch = conv_.filters;
    const T alpha = conv_.alpha;
    const T beta = conv_.beta;
    const std::span<const NineWeights> exceptions = exceptions_of(filters);
    const OffStackArray<T> their_taps(9 * exceptions.size() + 1);
    for (T* to = their_taps.data(); const auto [channel, filter] : exceptions) {
      T room[9];
      const GemmMatrix<const T> taps = read_kernels(conv_, channel, {filter, filter + 1}, room);
      for (Index tap = 0; tap < 9; ++tap) *to++ = taps(tap, 0);
    }
    Index column = slab.first % tiles_.x.output * 2;
    Index row = slab.first / tiles_.x.output % tiles_.y.output * 2;
    T* image =
        conv_.result + slab.first / tiles_.x.output / tiles_.y.output * height * width * pitch;
    for (Index tile = 0; tile < slab.size(); ++tile) {
      alignas(64) T sums[4 * block_filters];
      if (!transform_products(products.at(0, tile), products.plane_stride, filters.size(), sums,
                              block_filters)) {
        return slab.first + tile;
      }
      for (const T* taps = their_taps.data(); const auto [channel, filter] : exceptions) {
        add_directly(scratch.windows[tile], channel, taps, sums + (filter - filters.first),
                     block_filters);
        taps += 9;
      }
      for (Index i = 0; i < 4; ++i) {
        if (row + i / 2 >= height || column + i % 2 >= width) continue;
        T* const pixel = image + ((row + i / 2) * width + column + i % 2) * pitch + filters.first;
        for (Index k = 0; k < filters.size(); k += vector_size<T>) {
          update_part(pixel + k, std::min(vector_size<T>, filters.size() - k),
                      load_vector(sums + i * block_filters + k), alpha, beta);
        }
        keep_as_loop();
      }
      column += 2;
      if (column < width) continue;
      column = 0;
      row += 2;
      if (row < height) continue;
      row = 0;
      image += height * width * pitch;
    }
    return slab.last;
  }

  const Convolution<T>& conv_;
  const BlockedProduct<T>& direct_;
  std::span<const NineWeights> exceptions_;
  Window tiles_;
  Index slabs_;
  Index blocks_;  // of filters
  Index block_channels_;
};

}  // namespace weft::detail::inline WEFT_ISA::products::winograd
