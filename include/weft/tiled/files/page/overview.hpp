#pragma once

#include <string_view>

namespace weft::detail::page {

/// The first part of the report's script: its steps, figures and tables.
inline constexpr std::string_view overview = R"page(
const results = data.results, chip = results.chip, coreCount = data.cores.length;

// In the order in which a superstep goes through them.
const phases = [
  {name: 'Exchange', colour: '#e69f00'},
  {name: 'Compute', colour: '#2f6fbd'},
  {name: 'Waiting for transfers', colour: '#c2477f'},
  {name: 'Sync and fixed costs', colour: '#98a2b0'},
];
const layers = data.layers, steps = [];
data.steps.forEach(([layer, load, cycles, exchange, compute, background, peak, total, fixed, read,
                     written], k) => {
  const before = steps[k - 1], repeats = data.repeats[k], closing = chip.sync_cycles + fixed;
  const start = before ? before.end : chip.launch_cycles, end = start + repeats * cycles;
  steps.push({layer: layers[layer], number: before ? before.number + before.repeats : 0, start, end,
              repeats, cycles, lengths: [exchange, compute, cycles - exchange - compute - closing, closing],
              background, peak, mean: total / coreCount, load: data.loads[load], read, written});
});
const dramRate = chip.dram_bytes_per_cycle * chip.dram_efficiency;

const extents = list => list.join('\u00d7') || '1';
const bits = tensor => Number((8 * tensor.element_bytes).toPrecision(3));
const tensorsOf = layer => layer.result.element_bytes > 0 ? [...layer.operands, layer.result] : [];
function shapesOf(layer) {
  const all = tensorsOf(layer).map(tensor => `${extents(tensor.shape)} (${bits(tensor)} bit)`);
  return all.length > 0 ? `${all.slice(0, -1).join(', ')} \u2192 ${all.at(-1)}` : '';
}
const mappingOf = ({mapping}) => mapping.loops.length === 0 ? [] : [
    `${extents(mapping.grid)} cores, ${mapping.unit} unit`, `tile ${extents(mapping.tile)}`];
const describeLayer = layer => [
    layer.name, ...layer.nodes.slice(0, 6), shapesOf(layer), ...mappingOf(layer),
    `${count(layer.cycles)} cycles, limited by ${layer.limit}`];

// The widths that make up at least a hundredth of the elements that layers read and write.
function spelledWidths() {
  const elements = new Map();
  for (const tensor of layers.flatMap(tensorsOf)) {
    const width = Math.round(bits(tensor));
    elements.set(width, (elements.get(width) ?? 0) + tensor.shape.reduce((a, b) => a * b, 1));
  }
  const all = sum([...elements], ([, own]) => own);
  return [...elements].filter(([, own]) => own > all / 100).sort((a, b) => b[1] - a[1])
      .map(([width, own]) => `${width}-bit elements ${Math.round(100 * own / all)}%`);
}

function showFigures() {
  document.title = byId('title').textContent = `${data.title} on ${chip.name}`;
  byId('chip').textContent = [
    `${chip.grid[0]} \u00d7 ${chip.grid[1]} cores of ${bytes(chip.sram_bytes)}`,
    scaled(chip.clock_hz, 1000, ['Hz', 'kHz', 'MHz', 'GHz']),
    `${chip.fabric.replaceAll('_', '-')}, ${chip.link_bytes_per_cycle} B/cycle per link`,
    `DRAM at ${Number(dramRate.toPrecision(4))} B/cycle`, ...spelledWidths()].join(' \u00b7 ');
  const bound = results.lower_bound, energy = results.energy;
  addCard('Time', seconds(results.seconds), counted(results.cycles, 'cycle'));
  addCard('Each later run', seconds(results.steady.seconds),
          `${bytes(results.steady.resident_bytes)} resident`);
  addCard('Limited by', results.limit,
          `for ${percent(ratio(results.limits[results.limit], results.cycles))} of it`);
  addCard('Over the bound', times(ratio(results.cycles, results.lower_bound_cycles)),
          `set by ${bound.binding}`);
  addCard('Useful utilisation', percent(results.useful_utilisation),
          `${percent(results.utilisation)} busy`);
  addCard('Energy', joules(results.joules), `${percent(ratio(energy.dram, results.joules))} in DRAM`);
  addCard('Peak SRAM', bytes(results.peak_sram_bytes),
          `${percent(results.peak_sram_bytes / chip.sram_bytes)} of a core's`);
  addCard('DRAM read', bytes(results.dram_read_bytes), `${bytes(results.dram_write_bytes)} written`);

  const addCycles = (id, name, cycles, colour) => {
    const share = ratio(cycles, results.cycles);
    byId(id).append(tableRow(name, count(cycles), percent(share), bar([[share, colour]])));
  };
  for (const [name, cycles] of Object.entries(results.limits).sort((a, b) => b[1] - a[1]))
    addCycles('limits', name, cycles, limitColours[name]);
  for (const name of ['compute', 'dram', 'dram ports', 'critical path'])
    addCycles('bounds', name, bound[name.replace(' ', '_')], name === bound.binding ? '#2f6fbd' : '#b5c9e4');
}

function showOperations() {
  const mostRows = 200, mostNodes = 4, wanted = byId('filter').value.toLowerCase();
  const found = layers.filter(layer => [layer.name, ...layer.nodes]
                                  .some(name => name.toLowerCase().includes(wanted)))
                      .sort((a, b) => b.cycles - a.cycles);
  byId('operations-note').textContent =
      (found.length > mostRows ? `The ${mostRows} longest of ${count(found.length)}.`
                               : 'Longest first.') + ' Choose one to see it on the timeline.';
  byId('operations').replaceChildren(...found.slice(0, mostRows).map(layer => {
    const {start, cycles, nodes} = layer, small = text => element('small', {}, text);
    const link = element('button', {}, layer.name + (layer.repeats > 1 ? `, ${count(layer.repeats)} times` : ''));
    link.onclick = () => {
      zoomTo(start - cycles / 20, start + cycles * 1.05);
      byId('timeline').scrollIntoView({block: 'center'});
    };
    const named = nodes.slice(0, mostNodes).join(', ') +
                  (nodes.length > mostNodes ? ` and ${nodes.length - mostNodes} more` : '');
    return tableRow(element('div', {}, link, small(named), small(shapesOf(layer))), count(cycles),
        percent(ratio(cycles, results.cycles)), metric(layer.flops),
        bytes(layer.dram_read_bytes + layer.dram_write_bytes), joules(layer.joules),
        element('div', {}, ...mappingOf(layer).map(small)), layer.limit,
        bar(Object.entries(layer.limits).map(([name, part]) =>
            [ratio(part, found[0].cycles), limitColours[name]])));
  }));
}

showFigures();
showOperations();
byId('filter').oninput = showOperations;
)page";

}  // namespace weft::detail::page
