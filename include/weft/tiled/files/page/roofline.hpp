#pragma once

#include <string_view>

namespace weft::detail::page {

/// The report's roofline: a dot for each layer, under what the chip's units and DRAM allow.
inline constexpr std::string_view roofline = R"page(
function showRoofline() {
  const working = layers.filter(layer => layer.flops > 0 && layer.cycles > 0);
  byId('roofline-section').hidden = working.length === 0;
  if (working.length === 0) return;
  const intensity = layer => layer.flops / (layer.dram_read_bytes + layer.dram_write_bytes);
  const rate = layer => layer.flops / layer.cycles;
  const roofs = [['vector', chip.flops_per_cycle], ...[32, 16, 8, 4].map(bits =>
      [`matrix, ${bits}-bit`, chip[`flops_per_cycle_${bits}bit`]])]
      .filter(([, peak]) => peak > 0).map(([name, peak]) => [name, peak * coreCount]);
  const {add, write, x, y} = startPlot('roofline',
      {label: 'Flops per byte of DRAM', spell: metric,
       values: [...working.map(intensity), ...roofs.flatMap(([, peak]) => [peak / dramRate, 4 * peak / dramRate])]},
      {label: 'Flops per cycle', spell: metric,
       values: [...working.map(rate), ...roofs.map(([, peak]) => 1.3 * peak)]});
  for (const [name, peak] of roofs) {
    const start = Math.max(x.least, y.least / dramRate);
    const corners = [[start, start * dramRate], [peak / dramRate, peak], [x.most, peak]];
    add('polyline', {points: corners.map(([a, b]) => [x(a), y(b)]).join(' '), fill: 'none', stroke: '#566070'});
    write(name, {x: x(x.most) - 8, y: y(peak) - 5, 'text-anchor': 'end'});
  }
  const mostDots = 2000, longest = working.sort((a, b) => b.cycles - a.cycles).slice(0, mostDots);
  for (const layer of longest) {
    add('circle', {cx: x(intensity(layer)), cy: y(rate(layer)), fill: limitColours[layer.limit],
                   r: 3 + 14 * Math.sqrt(layer.cycles / results.cycles), 'fill-opacity': 0.7},
        describeLayer(layer));
  }
  byId('roofline-legend').append(...limitLegend(longest));
}

showRoofline();
)page";

}  // namespace weft::detail::page
