#pragma once

#include <string_view>

namespace weft::detail::page {

inline constexpr std::string_view trade_off_markup = R"page(
<h1 id="title"></h1>
<p id="note"><noscript>This report is drawn by its own script. Allow JavaScript.</noscript></p>
<main>
<div class="cards" id="cards"></div>
<div class="pair">
  <section>
    <h2>Time against SRAM</h2>
    <svg id="by-sram" role="img" aria-label="Time against SRAM"></svg>
    <p class="legend" id="legend"></p>
  </section>
  <section>
    <h2>Time against energy</h2>
    <svg id="by-energy" role="img" aria-label="Time against energy"></svg>
    <p class="legend">A filled dot is on the front: no other point beats it in one of time, SRAM
      and energy without losing in another.</p>
  </section>
</div>
<section>
  <h2>Points</h2>
  <p>Those on the front are bold. Choose a heading to sort by it.</p>
  <div class="scroll"><table class="plain">
    <thead><tr id="headings"></tr></thead><tbody id="points"></tbody>
  </table></div>
</section>
</main>
)page";

/// The script of a sweep's page.
inline constexpr std::string_view trade_off = R"page(
const fitting = data.points.filter(point => point.cycles !== null);
const settingsOf = point => point.values.map((value, k) => `${data.fields[k]}=${value}`);
const bestIn = key => fitting.reduce((a, b) =>
    b[key] < a[key] || (b[key] === a[key] && b.seconds < a.seconds) ? b : a);

function showTradeOff(id, key, axis) {
  const {add, x, y} = startPlot(id, {...axis, values: fitting.map(point => point[key])},
      {label: 'Time', spell: seconds, values: fitting.map(point => point.seconds)});
  for (const point of [...fitting].sort((a, b) => a.is_on_front - b.is_on_front)) {
    const colour = limitColours[point.limit];
    add('circle', {cx: x(point[key]), cy: y(point.seconds), r: 5.5, stroke: colour,
                   'stroke-width': 1.5, fill: point.is_on_front ? colour : 'white'},
        [...settingsOf(point), `${seconds(point.seconds)}, ${joules(point.joules)}`,
         `Limited by ${point.limit}`]);
  }
}

const columns = [
  ...data.fields.map((field, k) => [field, point => point.values[k], String]),
  ['All SRAM', point => point.total_sram_bytes, bytes],
  ['Time', point => point.seconds, seconds],
  ['Each later run', point => point.steady_seconds, seconds],
  ['Energy', point => point.joules, joules],
  ['Over the bound', point => ratio(point.cycles, point.lower_bound_cycles), times],
  ['DRAM', point => point.dram_read_bytes + point.dram_write_bytes, bytes],
  ['Limited by', point => point.limit, String]];

// Those without a result come last.
function showPoints(order) {
  const failed = data.points.filter(point => point.cycles === null);
  byId('points').replaceChildren(...[...order, ...failed].map(point => {
    const shown = point.cycles === null ? columns.slice(0, data.fields.length + 1) : columns;
    const row = tableRow(...shown.map(([, of, spell]) => spell(of(point))));
    row.style.fontWeight = point.is_on_front ? 600 : 400;
    if (point.cycles === null) {
      const cell = element('td', {color: '#c0392b', whiteSpace: 'normal', textAlign: 'left'}, point.failure);
      row.append(Object.assign(cell, {colSpan: columns.length - shown.length}));
    }
    return row;
  }));
}

document.title = byId('title').textContent = data.title;
byId('note').textContent = `${counted(data.points.length, 'point')} over ${data.fields.join(', ')}` +
    (fitting.length < data.points.length ? `; ${data.points.length - fitting.length} without a result` : '');
if (fitting.length > 0) {
  for (const [label, key, spell] of [['Fastest', 'seconds', seconds], ['Least energy', 'joules', joules],
                                     ['Least SRAM', 'total_sram_bytes', bytes]])
    addCard(label, spell(bestIn(key)[key]), settingsOf(bestIn(key)).join(', '));
}
showTradeOff('by-sram', 'total_sram_bytes', {label: 'SRAM of all cores', spell: bytes, base: 2});
showTradeOff('by-energy', 'joules', {label: 'Energy', spell: joules});
byId('legend').append(...limitLegend(fitting));
for (const [heading, of] of columns) {
  const button = element('button', {}, heading);
  const before = (a, b) => isNaN(a - b) ? a.localeCompare(b, 'en', {numeric: true}) : a - b;
  button.onclick = () => showPoints([...fitting].sort((a, b) => before(of(a), of(b))));
  byId('headings').append(element('th', {}, button));
}
showPoints(fitting);
)page";

}  // namespace weft::detail::page
