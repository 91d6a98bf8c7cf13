#pragma once

#include <string_view>

namespace weft::detail::page {

/// The report's three charts over time. Each column of pixels sums up the cycles that it covers, so
/// no step is lost however many there are.
inline constexpr std::string_view timeline = R"page(
const margin = 84, runEnd = Math.max(results.cycles, 1);
const lanes = {operations: [24, 22], phases: [52, 44], cores: [102, clamp(18 * coreCount, 24, 320)]};
let view = {from: 0, to: runEnd};

const plotWidth = () => Math.max(byId('timeline').clientWidth - margin, 1);
const cycleAt = x => view.from + (view.to - view.from) * x / plotWidth();
const xOf = cycle => (cycle - view.from) / (view.to - view.from) * plotWidth();

function stepsBetween(from, to) {
  let first = 0;
  for (let end = steps.length; first < end;) {
    const middle = (first + end) >> 1;
    if (steps[middle].end <= from) first = middle + 1; else end = middle;
  }
  let end = first;
  while (end < steps.length && steps[end].start < to) ++end;
  return steps.slice(first, end).filter(step => step.cycles > 0);
}

// The share of [from, to) that falls in one stretch of each of the step's repeats.
function shareOf(step, offset, length, from, to) {
  const upTo = cycle => {
    const elapsed = clamp(cycle, step.start, step.end) - step.start;
    const done = Math.floor(elapsed / step.cycles);
    return done * length + clamp(elapsed - done * step.cycles - offset, 0, length);
  };
  return (upTo(to) - upTo(from)) / (to - from);
}

// Clears the canvas, draws the axis of cycles, and puts x = 0 at the start of the plot.
function startChart(id, height) {
  const canvas = byId(id), pen = canvas.getContext('2d');
  canvas.style.height = height + 'px';
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.translate(margin, 0);
  pen.font = '11.5px system-ui, sans-serif';
  pen.textBaseline = 'middle';
  pen.fillStyle = '#566070';
  const least = Math.max(cycleAt(pen.measureText(count(view.to)).width + 36) - view.from, 1);
  const spacing = [1, 2, 5, 10].map(k => k * 10 ** Math.floor(Math.log10(least)))
                               .find(candidate => candidate >= least);
  for (let tick = Math.ceil(view.from / spacing); tick * spacing <= view.to; ++tick) {
    const x = Math.round(xOf(tick * spacing)), text = count(tick * spacing);
    pen.fillRect(x, 5, 1, 16);
    if (x + 4 + pen.measureText(text).width < plotWidth()) pen.fillText(text, x + 4, 12);
  }
  return pen;
}

function label(pen, text, y) {
  pen.fillStyle = '#566070';
  pen.fillText(text, -8 - pen.measureText(text).width, y);
}

// The end is kept, since that is where the names of like operations differ.
function shortened(pen, name, width) {
  const fits = text => pen.measureText(text).width <= width;
  if (fits(name)) return name;
  const letters = [...name], end = '\u2026' + letters.splice(-3).join('');
  letters.splice(width / 3);
  while (letters.length > 0 && !fits(letters.join('') + end)) letters.pop();
  return fits(end) ? letters.join('') + end : '';
}

function drawOperations(pen) {
  const [top, height] = lanes.operations;
  label(pen, 'layer', top + height / 2);
  for (const [position, {name, start, cycles}] of layers.entries()) {
    const end = start + cycles;
    const left = Math.max(xOf(start), 0), width = Math.min(xOf(end), plotWidth()) - left;
    if (width <= 0) continue;
    pen.fillStyle = position % 2 ? '#c9d1dc' : '#e4e8ee';
    pen.fillRect(left, top, width, height);
    pen.fillStyle = '#1c2430';
    if (width > 30) pen.fillText(shortened(pen, name, width - 8), left + 4, top + height / 2);
  }
}

function drawPhases(pen, columns) {
  const [top, height] = lanes.phases;
  label(pen, 'phase', top + height / 2);
  columns.forEach(({from, to, inside}, x) => {
    let bottom = top + height;
    for (const phase of [1, 2, 0, 3]) {
      const part = height * sum(inside, step => shareOf(
          step, sum(step.lengths.slice(0, phase), length => length), step.lengths[phase], from, to));
      pen.fillStyle = phases[phase].colour;
      pen.fillRect(x, bottom -= part, 1, part);
    }
  });
}

function drawCores(pen, columns) {
  const [top, height] = lanes.cores, rows = Math.min(coreCount, height);
  const firstCore = row => Math.floor(row * coreCount / rows);
  const image = new ImageData(columns.length, rows), changes = new Float64Array(coreCount + 1);
  const idle = [240, 243, 247], working = [47, 111, 189];
  columns.forEach(({from, to, inside}, x) => {
    changes.fill(0);  // How much busier each core is than the one before it.
    for (const step of inside) {
      let core = 0;
      for (const [busy, cores] of step.load) {
        const share = shareOf(step, step.lengths[0], busy, from, to);
        changes[core] += share;
        changes[core += cores] -= share;
      }
    }
    for (let row = 0, core = 0, share = 0; row < rows; ++row) {
      const end = firstCore(row + 1), size = end - core, pixel = 4 * (row * columns.length + x);
      let total = 0;
      while (core < end) total += share += changes[core++];
      for (let k = 0; k < 3; ++k)
        image.data[pixel + k] = idle[k] + (working[k] - idle[k]) * total / size;
      image.data[pixel + 3] = 255;
    }
  });
  const bitmap = Object.assign(element('canvas', {}), {width: image.width, height: rows});
  bitmap.getContext('2d').putImageData(image, 0, 0);
  pen.imageSmoothingEnabled = false;
  pen.drawImage(bitmap, 0, top, image.width, height);

  const pitch = height / coreCount, every = 2 ** Math.max(Math.ceil(Math.log2(16 / pitch)), 0);
  for (let core = 0; core < coreCount; ++core) {
    if (core % every === 0) label(pen, 'core ' + core, top + (core + 0.5) * pitch);
    pen.fillStyle = 'white';
    if (pitch >= 8) pen.fillRect(0, top + Math.round(core * pitch), image.width, 1);
  }
}

function drawMemory(columns) {
  const top = 32, height = 130, pen = startChart('memory', top + height + 8);
  // A scale up to the capacity would flatten a program that uses little of it.
  const limit = results.peak_sram_bytes > chip.sram_bytes / 4
      ? chip.sram_bytes : 2 ** Math.ceil(Math.log2(Math.max(results.peak_sram_bytes, 4)));
  for (const share of [0, 0.25, 0.5, 0.75, 1]) {
    const y = Math.round(top + height * (1 - share));
    label(pen, bytes(share * limit), y);
    pen.fillStyle = share * limit === chip.sram_bytes ? '#c0392b' : '#dde1e7';
    pen.fillRect(0, y - 1, columns.length, 1);
  }
  columns.forEach(({inside}, x) => {
    for (const [key, colour] of [['peak', '#a6dbc9'], ['mean', '#12876a']]) {
      pen.fillStyle = colour;
      pen.fillRect(x, top + height, 1, -height * largest(inside, step => step[key]) / limit);
    }
  });
  byId('memory-legend').replaceChildren(
      swatch('#a6dbc9', 'Fullest core'), swatch('#12876a', 'Mean of all cores'),
      swatch('#c0392b', `Capacity, ${bytes(chip.sram_bytes)}` +
                        (limit === chip.sram_bytes ? '' : ' (off the scale)')));
}

// A superstep's bytes are spread evenly over it.
function drawTraffic(columns) {
  const top = 32, height = 110, pen = startChart('traffic', top + height + 8);
  const limit = Math.max(dramRate, chip.dram_write_bytes_per_cycle * chip.dram_efficiency);
  for (const share of [0, 0.5, 1]) {
    const y = Math.round(top + height * (1 - share));
    label(pen, bytes(share * limit), y);
    pen.fillStyle = share === 1 ? '#c0392b' : '#dde1e7';
    pen.fillRect(0, y - 1, columns.length, 1);
  }
  columns.forEach(({from, to, inside}, x) => {
    let bottom = top + height;
    for (const [key, colour] of [['read', '#d55e00'], ['written', '#f0b98a']]) {
      const part = height / limit * sum(inside, step =>
          shareOf(step, 0, step.cycles, from, to) * step[key] / step.cycles);
      pen.fillStyle = colour;
      pen.fillRect(x, bottom -= part, 1, part);
    }
  });
  byId('traffic-legend').replaceChildren(swatch('#d55e00', 'Read per cycle'),
      swatch('#f0b98a', 'Written'), swatch('#c0392b', 'What DRAM sustains'));
}

function zoomTo(from, to) {
  const span = clamp(to - from, Math.min(Math.max(8, runEnd * 1e-12), runEnd), runEnd);
  view.from = clamp((from + to - span) / 2, 0, runEnd - span);
  view.to = view.from + span;
  const columns = Array.from({length: plotWidth()}, (_, x) =>
      ({from: cycleAt(x), to: cycleAt(x + 1), inside: stepsBetween(cycleAt(x), cycleAt(x + 1))}));
  const pen = startChart('timeline', lanes.cores[0] + lanes.cores[1] + 4);
  drawOperations(pen);
  drawPhases(pen, columns);
  drawCores(pen, columns);
  drawMemory(columns);
  drawTraffic(columns);
}

function describeStep(cycle, core) {
  const step = stepsBetween(cycle, cycle + 1)[0];
  if (!step || cycle < step.start) return cycle < chip.launch_cycles ? ['Launch'] : null;
  const number = step.number + Math.floor((cycle - step.start) / step.cycles);
  const lines = [step.layer.name, `Superstep ${count(number)}: ${count(step.cycles)} cycles`,
                 ...phases.map(({name}, phase) => `${name}: ${count(step.lengths[phase])}`),
                 `SRAM: ${bytes(step.peak)} on the fullest core, mean ${bytes(step.mean)}`,
                 `DRAM: ${bytes(step.read)} read, ${bytes(step.written)} written`];
  let end = 0;
  const run = core >= 0 && step.load.find(([, cores]) => core < (end += cores));
  return run ? [...lines, `Core ${core} works for ${count(run[0])} cycles`] : lines;
}

for (const id of ['timeline', 'memory', 'traffic']) {
  const canvas = byId(id), brush = byId('brush'), box = () => canvas.getBoundingClientRect();
  const xIn = event => clamp(event.clientX - box().left - margin, 0, plotWidth());
  let anchor = null;
  const dropBrush = () => { anchor = null; brush.hidden = true; };
  canvas.onpointerdown = event => {
    if (event.button !== 0) return;
    anchor = xIn(event);
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = event => {
    const x = xIn(event), [top, height] = lanes.cores;
    const core = Math.floor((event.clientY - box().top - top) / height * coreCount);
    showTip(event, anchor === null && describeStep(cycleAt(x), id === 'timeline' ? core : -1));
    brush.hidden = anchor === null;
    Object.assign(brush.style, {left: box().left + margin + Math.min(x, anchor) + 'px',
        width: Math.abs(x - anchor) + 'px', top: box().top + 'px', height: box().height + 'px'});
  };
  canvas.onpointerup = event => {
    const x = xIn(event);
    if (anchor !== null && Math.abs(x - anchor) > 3)
      zoomTo(cycleAt(Math.min(x, anchor)), cycleAt(Math.max(x, anchor)));
    dropBrush();
  };
  canvas.onpointercancel = dropBrush;
  canvas.onpointerleave = event => showTip(event, null);
}
// Where each button puts the edges of the view, in widths of the present view.
const moves = {earlier: [-0.5, 0.5], later: [0.5, 1.5], closer: [0.3, 0.7], farther: [-0.75, 1.75]};
for (const [id, edges] of Object.entries(moves))
  byId(id).onclick = () => zoomTo(...edges.map(edge => cycleAt(edge * plotWidth())));
byId('whole').onclick = () => zoomTo(0, runEnd);
byId('timeline-legend').append(...phases.map(({name, colour}) => swatch(colour, name)),
                               'A core is darker the more it computes.');
addEventListener('resize', () => zoomTo(view.from, view.to));
addEventListener('load', () => zoomTo(0, runEnd));
)page";

}  // namespace weft::detail::page
