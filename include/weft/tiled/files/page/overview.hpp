#pragma once

#include <string_view>

namespace weft::detail::page {

/// The first part of the report's script: its data, what the parts share, the figures and tables.
inline constexpr std::string_view overview = R"page(
const byId = id => document.getElementById(id);
const data = JSON.parse(byId('data').textContent);
const results = data.results, chip = results.chip, coreCount = data.cores.length;

const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
const sum = (list, of) => list.reduce((total, entry) => total + of(entry), 0);
const largest = (list, of) => list.reduce((most, entry) => Math.max(most, of(entry)), 0);
const ratio = (part, whole) => whole > 0 ? part / whole : 0;
const count = value => Math.round(value).toLocaleString('en-US');
const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? '' : 's'}`;
const percent = share => (100 * share).toFixed(1) + '%';
function scaled(value, base, units) {
  let unit = 0;
  for (; value >= base && unit + 1 < units.length; ++unit) value /= base;
  return Number(value.toPrecision(4)) + ' ' + units[unit];
}
const bytes = value => scaled(value, 1024, ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB']);
const seconds = value => scaled(value * 1e9, 1000, ['ns', '\u00b5s', 'ms', 's']);

// Strings among the children become text nodes, never markup.
function element(tag, style, ...children) {
  const node = document.createElement(tag);
  Object.assign(node.style, style);
  node.append(...children);
  return node;
}
const tableRow = (...cells) => element('tr', {}, ...cells.map(cell => element('td', {}, cell)));
const swatch = (colour, label) => element('span', {}, element('i', {background: colour}), label);
function bar(parts) {
  const node = element('div', {}, ...parts.map(([share, colour]) =>
      element('div', {width: 100 * share + '%', background: colour})));
  node.className = 'bar';
  return node;
}
function showTip(event, lines) {
  const tip = byId('tip');
  tip.hidden = !lines;
  if (!lines) return;
  tip.textContent = lines.join('\n');
  Object.assign(tip.style, {left: 0, top: 0});
  const place = (at, size, room) => Math.max(at + 14 + size < room ? at + 14 : at - 14 - size, 0);
  Object.assign(tip.style, {left: place(event.clientX, tip.offsetWidth, innerWidth - 16) + 'px',
                            top: place(event.clientY, tip.offsetHeight, innerHeight) + 'px'});
}

// In the order in which a superstep goes through them.
const phases = [
  {name: 'Exchange', colour: '#e69f00'},
  {name: 'Compute', colour: '#2f6fbd'},
  {name: 'Waiting for transfers', colour: '#c2477f'},
  {name: 'Sync', colour: '#98a2b0'},
];
const steps = [], operations = [];
data.steps.forEach(([name, load, cycles, exchange, compute, background, peak, total], k) => {
  const before = steps[k - 1], repeats = data.repeats[k];
  const start = before ? before.end : chip.launch_cycles, end = start + repeats * cycles;
  const lengths = [exchange, compute, cycles - exchange - compute - chip.sync_cycles,
                   chip.sync_cycles];
  if (before?.operation.name !== data.names[name]) {
    operations.push({name: data.names[name], position: operations.length, start, steps: 0, busy: 0,
                     peak: 0, lengths: [0, 0, 0, 0]});
  }
  const operation = operations[operations.length - 1];
  operation.end = end;
  operation.steps += repeats;
  operation.busy += repeats * sum(data.loads[load], ([busy, cores]) => busy * cores);
  operation.peak = Math.max(operation.peak, peak);
  lengths.forEach((length, phase) => operation.lengths[phase] += repeats * length);
  steps.push({operation, number: before ? before.number + before.repeats : 0, start, end, repeats,
              cycles, lengths, background, peak, mean: total / coreCount, load: data.loads[load]});
});

function showFigures() {
  document.title = byId('title').textContent = `${data.title} on ${chip.name}`;
  byId('chip').textContent = [
    `${chip.grid[0]} \u00d7 ${chip.grid[1]} cores of ${bytes(chip.sram_bytes)}`,
    scaled(chip.clock_hz, 1000, ['Hz', 'kHz', 'MHz', 'GHz']),
    `${chip.fabric.replaceAll('_', '-')}, ${chip.link_bytes_per_cycle} B/cycle per link`,
    `DRAM at ${Number(chip.dram_bytes_per_cycle.toPrecision(4))} B/cycle`].join(' \u00b7 ');
  const bound = results.lower_bound;
  const boundNames = {compute: 'Compute', 'critical path': 'Critical path', dram: 'DRAM'};
  const cards = [
    ['Cycles', count(results.cycles), counted(sum(steps, step => step.repeats), 'superstep')],
    ['Time', seconds(results.seconds), counted(operations.length, 'operation')],
    ['Cycles / lower bound', results.lower_bound_cycles > 0
         ? (results.cycles / results.lower_bound_cycles).toFixed(2) + '\u00d7' : 'none',
     `${boundNames[bound.binding]} binds`],
    ['Utilisation', percent(results.utilisation), `of ${counted(coreCount, 'core')}`],
    ['Peak SRAM', bytes(results.peak_sram_bytes),
     `${percent(results.peak_sram_bytes / chip.sram_bytes)} of a core's`],
    ['DRAM read', bytes(results.dram_read_bytes), `${bytes(results.dram_write_bytes)} written`]];
  for (const [label, value, note] of cards) {
    const card = element('div', {}, element('span', {}, label), element('b', {}, value),
                         element('span', {}, note));
    card.className = 'card';
    byId('cards').append(card);
  }

  const addCycles = (id, name, cycles, colour) => {
    const share = ratio(cycles, results.cycles);
    byId(id).append(tableRow(name, count(cycles), percent(share), bar([[share, colour]])));
  };
  if (chip.launch_cycles > 0) addCycles('phases', 'Launch', chip.launch_cycles, '#566070');
  phases.forEach(({name, colour}, phase) =>
      addCycles('phases', name, sum(operations, operation => operation.lengths[phase]), colour));
  for (const [key, name] of Object.entries(boundNames))
    addCycles('bounds', name, bound[key.replace(' ', '_')],
              key === bound.binding ? '#2f6fbd' : '#b5c9e4');
  addCycles('bounds', 'This program', results.cycles, '#1c2430');
}

function showOperations() {
  const mostRows = 200, cyclesOf = operation => operation.end - operation.start;
  const wanted = byId('filter').value.toLowerCase();
  const found = operations.filter(operation => operation.name.toLowerCase().includes(wanted))
                          .sort((a, b) => cyclesOf(b) - cyclesOf(a));
  byId('operations-note').textContent =
      (found.length > mostRows ? `The ${mostRows} longest of ${count(found.length)}.`
                               : 'Longest first.') + ' Choose one to see it on the timeline.';
  byId('operations').replaceChildren(...found.slice(0, mostRows).map(operation => {
    const cycles = cyclesOf(operation), link = element('button', {}, operation.name);
    link.onclick = () => {
      zoomTo(operation.start - cycles / 20, operation.end + cycles / 20);
      byId('timeline').scrollIntoView({block: 'center'});
    };
    return tableRow(link, count(cycles), percent(ratio(cycles, results.cycles)),
        count(operation.steps), percent(ratio(operation.busy, cycles * coreCount)),
        bytes(operation.peak), bar(phases.map(({colour}, phase) =>
            [ratio(operation.lengths[phase], cyclesOf(found[0])), colour])));
  }));
}

showFigures();
showOperations();
byId('filter').oninput = showOperations;
)page";

}  // namespace weft::detail::page
