#pragma once

#include <string_view>

namespace weft::detail::page {

/// The report's body. Its scripts fill in the elements that have an id.
inline constexpr std::string_view markup = R"page(
<h1 id="title"></h1>
<p id="chip"><noscript>This report is drawn by its own script. Allow JavaScript.</noscript></p>
<main>
<div class="cards" id="cards"></div>
<div class="pair">
  <section>
    <h2>What the cycles wait for</h2><table><tbody id="limits"></tbody></table>
    <h2>Lower bounds</h2><table><tbody id="bounds"></tbody></table>
  </section>
  <section id="roofline-section">
    <h2>Roofline</h2>
    <p>A dot is a layer, and grows with its time. One without DRAM traffic is at the right
      edge, and one whose weights came early may lie above the slope.</p>
    <svg id="roofline" role="img" aria-label="Each layer's flops per cycle and per byte"></svg>
    <p class="legend" id="roofline-legend"></p>
  </section>
</div>
<section>
  <header>
    <h2>Timeline</h2>
    <button id="earlier" aria-label="Earlier">&larr;</button>
    <button id="later" aria-label="Later">&rarr;</button>
    <button id="closer" aria-label="Zoom in">+</button>
    <button id="farther" aria-label="Zoom out">&minus;</button>
    <button id="whole">Whole run</button>
  </header>
  <p>In cycles. Drag to zoom, and point at a step for its figures.</p>
  <canvas id="timeline" role="img" aria-label="Operations and busy cores over time"></canvas>
  <p class="legend" id="timeline-legend"></p>
</section>
<section>
  <h2>SRAM over time</h2>
  <canvas id="memory" role="img" aria-label="Live SRAM over time"></canvas>
  <p class="legend" id="memory-legend"></p>
</section>
<section>
  <h2>DRAM traffic over time</h2>
  <canvas id="traffic" role="img" aria-label="Bytes per cycle to and from DRAM"></canvas>
  <p class="legend" id="traffic-legend"></p>
</section>
<div class="pair" id="maps">
  <section>
    <h2>Link heat map</h2>
    <p id="links-note"></p>
    <svg id="links" role="img" aria-label="Traffic on each link"></svg>
    <p class="legend" id="links-legend"></p>
  </section>
  <section>
    <header>
      <h2>Cores</h2>
      <select id="measure" aria-label="Colour by">
        <option>Utilisation</option><option>Peak SRAM</option>
      </select>
    </header>
    <p id="cores-note"></p>
    <svg id="cores" role="img" aria-label="The grid of cores"></svg>
    <p class="legend" id="cores-legend"></p>
  </section>
</div>
<section>
  <header><h2>Layers</h2><input id="filter" type="search" placeholder="Filter by name or node"></header>
  <p id="operations-note"></p>
  <div class="scroll"><table class="layers">
    <thead><tr>
      <th>Name, nodes and shapes<th>Cycles<th>Share<th>Useful flops<th>DRAM<th>Energy<th>Mapping
      <th>Limited by<th>Waits for
    </tr></thead>
    <tbody id="operations"></tbody>
  </table></div>
</section>
</main>
<div id="brush" hidden></div>
)page";

}  // namespace weft::detail::page
