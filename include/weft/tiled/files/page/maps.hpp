#pragma once

#include <string_view>

namespace weft::detail::page {

/// The report's two maps of the chip. In both, the core in row r and column c is centred on (c, r).
inline constexpr std::string_view maps = R"page(
const [gridRows, gridColumns] = chip.grid, switched = chip.fabric === 'all_to_all';
const placeOf = core => [core % gridColumns, Math.floor(core / gridColumns)];
const heat = [[254, 235, 170], [250, 160, 70], [215, 55, 45], [105, 10, 55]];
const blues = [[232, 239, 249], [140, 178, 225], [47, 111, 189], [18, 52, 100]];
const unused = '#e4e8ee', secondGrid = 1.04 * gridColumns + 0.5;

function colourOn(ramp, share) {
  const place = clamp(share, 0, 1) * (ramp.length - 1);
  const below = Math.min(Math.floor(place), ramp.length - 2);
  return `rgb(${ramp[below].map((low, k) =>
      Math.round(low + (ramp[below + 1][k] - low) * (place - below)))})`;
}

function rampLegend(ramp, least, most) {
  const strip = element('i', {
      background: `linear-gradient(90deg, ${ramp.map(stop => `rgb(${stop})`)})`});
  strip.className = 'ramp';
  return element('span', {}, least, strip, most);
}

// Empties a map, and returns the function that adds a shape to it.
function startMap(id, width = gridColumns) {
  const map = byId(id), tips = new Map();
  map.replaceChildren();
  map.setAttribute('viewBox', `-0.7 -0.7 ${width + 0.4} ${gridRows + 0.4}`);
  map.style.maxHeight = Math.min(130 * gridRows, 480) + 'px';
  map.onpointermove = event => showTip(event, tips.get(event.target)?.());
  map.onpointerleave = event => showTip(event, null);
  return (tag, attributes, tip) => {
    const shape = map.appendChild(document.createElementNS(map.namespaceURI, tag));
    for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
    tips.set(shape, tip);
    return shape;
  };
}

function addCore(add, core, size, fill, text, ink, tip) {
  const [x, y] = placeOf(core);
  add('rect', {x: x - size / 2, y: y - size / 2, width: size, height: size, rx: 0.05, fill}, tip);
  if (Math.max(gridRows, gridColumns) > 12) return;
  // Browsers round up a font that is smaller than a unit, so it is scaled down instead.
  add('text', {transform: `translate(${x} ${y}) scale(${coreCount > 16 ? 0.02 : 0.012})`, fill: ink,
               'font-size': 11, 'text-anchor': 'middle', 'dominant-baseline': 'central'}, tip)
      .textContent = text;
}

// An arrow that keeps to the right of the line between its cores. One that closes a torus is
// drawn where it leaves the grid.
function arrowBetween(from, to) {
  const [x, y] = placeOf(from), offsets = placeOf(to).map((end, axis) => end - [x, y][axis]);
  const [dx, dy] = offsets.map(offset => Math.abs(offset) > 1 ? -Math.sign(offset) : offset);
  const tip = offsets.some(offset => Math.abs(offset) > 1) ? 0.66 : 0.77;
  return [[0.23, 0.015], [tip - 0.1, 0.015], [tip, 0.11], [tip - 0.1, 0.205], [0.23, 0.205]]
      .map(([along, aside]) => [x + dx * along - dy * aside, y + dy * along + dx * aside]);
}

// The grid twice: on the left what each core sends to the switch, on the right what it receives.
function squareOf(from, to) {
  const [column, y] = placeOf(Math.max(from, to)), x = to < 0 ? column : column + secondGrid;
  return [[-1, -1], [1, -1], [1, 1], [-1, 1]].map(([dx, dy]) => [x + 0.46 * dx, y + 0.46 * dy]);
}

function showLinks() {
  const add = startMap('links', gridColumns + (switched ? secondGrid : 0));
  const most = largest(data.links, link => link[2]);
  const busy = traffic => percent(ratio(traffic / chip.link_bytes_per_cycle, results.cycles));
  const nameOf = core => core < 0 ? 'switch' : 'core ' + core;
  for (let core = 0; !switched && core < coreCount; ++core) {
    const hasPort = data.ports.includes(core);
    addCore(add, core, 0.41, hasPort ? '#566070' : '#c9d1dc', core, hasPort ? 'white' : '#1c2430',
            () => [nameOf(core) + (hasPort ? ', with a port to DRAM' : '')]);
  }
  for (const [from, to, traffic] of data.links) {
    add('polygon', {points: (switched ? squareOf : arrowBetween)(from, to).join(' '),
                    fill: traffic > 0 ? colourOn(heat, traffic / most) : unused},
        () => [`${nameOf(from)} \u2192 ${nameOf(to)}`,
               `${bytes(traffic)}, busy for ${busy(traffic)} of the run`]);
  }
  byId('links-note').textContent =
      (switched ? 'What each core sends to the switch (left) and receives from it (right).'
                : 'Dark cores have a port to DRAM.') +
      ` The busiest link works for ${busy(most)} of the run.`;
  byId('links-legend').append(rampLegend(heat, '0', bytes(most)), swatch(unused, 'Unused'));
}

function showCores() {
  const add = startMap('cores'), showsSram = byId('measure').selectedIndex === 1;
  const shares = data.cores.map(([busy, peak]) =>
      showsSram ? peak / chip.sram_bytes : ratio(busy, results.cycles));
  const most = largest(shares, share => share), least = 1 - largest(shares, share => 1 - share);
  data.cores.forEach(([busy, peak], core) => {
    const level = shares[core];
    addCore(add, core, 0.92, colourOn(blues, level), Math.round(100 * shares[core]) + '%',
            level > 0.5 ? 'white' : '#1c2430',
            () => ['core ' + core, `Works for ${count(busy)} cycles`, `Peak SRAM ${bytes(peak)}`]);
  });
  const range = [...new Set([percent(least), percent(most)])].join(' to ');
  byId('cores-note').textContent = showsSram ? `At its peak, a core fills ${range} of its SRAM.`
                                             : `A core works for ${range} of the run.`;
  byId('cores-legend').replaceChildren(rampLegend(blues, '0', '100%'));
}

byId('maps').classList.toggle('wide', gridColumns > 24);
showLinks();
showCores();
byId('measure').onchange = showCores;
)page";

}  // namespace weft::detail::page
