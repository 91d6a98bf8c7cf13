#pragma once

#include <string_view>

namespace weft::detail::page {

/// A chart with logarithmic axes, for the roofline and the trade-offs.
inline constexpr std::string_view plot = R"page(
// An axis has a `label`, the `values` that it must span, a `spell`ing, and perhaps a `base`.
function startPlot(id, across, up) {
  const chart = byId(id), tips = new Map(), width = 600, height = 340;
  const box = {left: 84, right: width - 30, top: 10, bottom: height - 42};
  chart.setAttribute('viewBox', `0 0 ${width} ${height}`);
  chart.onpointermove = event => showTip(event, tips.get(event.target));
  chart.onpointerleave = event => showTip(event, null);
  const add = (tag, attributes, tip) => {
    const shape = chart.appendChild(document.createElementNS(chart.namespaceURI, tag));
    for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
    tips.set(shape, tip);
    return shape;
  };
  const write = (text, attributes) =>
      add('text', {fill: '#566070', 'font-size': 12, ...attributes}).textContent = text;

  const scaleOf = ({values, base = 10}, from, to) => {
    const logs = values.filter(value => value > 0 && isFinite(value)).map(Math.log);
    if (logs.length === 0) logs.push(0);
    const lowest = logs.reduce((a, b) => Math.min(a, b)), highest = logs.reduce((a, b) => Math.max(a, b));
    const room = Math.max((highest - lowest) * 0.06, 0.03), low = lowest - room, high = highest + room;
    const span = (high - low) / Math.log(base);
    let ticks = [];
    if (base === 10 && span < 0.8) {
      const least = (Math.exp(high) - Math.exp(low)) / 6;
      const step = [1, 2, 5, 10].map(k => k * 10 ** Math.floor(Math.log10(least))).find(k => k >= least);
      for (let k = Math.ceil(Math.exp(low) / step); k * step <= Math.exp(high); ++k) ticks.push(k * step);
    } else {
      for (let k = Math.floor(low / Math.log(base)); base ** k <= Math.exp(high); k += Math.ceil(span / 7))
        ticks.push(...(base === 10 && span < 2.5 ? [1, 2, 5] : [1]).map(m => m * base ** k));
      ticks = ticks.filter(tick => Math.log(tick) >= low && Math.log(tick) <= high);
    }
    // What is off the scale lies on its edge.
    const place = value => from + (to - from) * clamp((Math.log(value) - low) / (high - low), 0, 1);
    return Object.assign(place, {ticks, least: Math.exp(low), most: Math.exp(high)});
  };
  const x = scaleOf(across, box.left, box.right), y = scaleOf(up, box.bottom, box.top);
  for (const tick of x.ticks) {
    add('line', {x1: x(tick), x2: x(tick), y1: box.top, y2: box.bottom, stroke: '#e4e8ee'});
    write(across.spell(tick), {x: x(tick), y: box.bottom + 17, 'text-anchor': 'middle'});
  }
  for (const tick of y.ticks) {
    add('line', {x1: box.left, x2: box.right, y1: y(tick), y2: y(tick), stroke: '#e4e8ee'});
    write(up.spell(tick), {x: box.left - 6, y: y(tick) + 4, 'text-anchor': 'end'});
  }
  write(across.label, {x: (box.left + box.right) / 2, y: height - 5, 'text-anchor': 'middle'});
  write(up.label, {transform: `translate(12 ${box.bottom / 2}) rotate(-90)`, 'text-anchor': 'middle'});
  return {add, write, x, y};
}
)page";

}  // namespace weft::detail::page
