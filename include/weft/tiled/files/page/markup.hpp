#pragma once

#include <string_view>

namespace weft::detail::page {

/// The report up to its scripts, which fill in the elements that have an id.
inline constexpr std::string_view markup = R"page(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'">
<title>weft report</title>
<style>
* { box-sizing: border-box }
body { max-width: 1280px; margin: 0 auto; padding: 24px 20px; background: #f5f6f8; color: #1c2430;
       font: 14px/1.45 system-ui, sans-serif; overflow-wrap: anywhere }
h1 { margin: 0; font-size: 24px }
h2 { margin: 0; font-size: 16px }
p { margin: 2px 0 10px; color: #566070 }
section, .card { min-width: 0; padding: 14px 16px; border: 1px solid #dde1e7; border-radius: 8px;
                 background: white }
main, .cards, .pair { display: grid; gap: 12px }
.cards { grid-template-columns: repeat(auto-fit, minmax(165px, 1fr)) }
.card b { display: block; font-size: 21px }
.card span { color: #566070; font-size: 12.5px }
.pair { grid-template-columns: repeat(auto-fit, minmax(min(420px, 100%), 1fr)); min-width: 0 }
.pair.wide { grid-template-columns: 100% }
header { display: flex; flex-wrap: wrap; gap: 6px; align-items: center }
header h2 { flex: 1 }
button, select, input { padding: 3px 10px; border: 1px solid #c3c9d2; border-radius: 5px;
                        background: white; color: inherit; font: inherit }
button { cursor: pointer }
canvas { display: block; width: 100%; cursor: crosshair; touch-action: pan-y }
svg { display: block; width: 100%; max-height: 480px }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: 3px 12px 3px 0; text-align: right; white-space: nowrap }
th { position: sticky; top: 0; background: white; color: #566070; font-weight: 600 }
th:first-child, td:first-child { min-width: 9em; text-align: left; white-space: normal }
th:last-child, td:last-child { width: 36%; min-width: 70px; padding-right: 0; text-align: left }
#operations tr:hover { background: #eef2f8 }
#operations button { padding: 0; border: 0; background: none; color: #1f5fae; text-align: left }
.scroll { max-height: 480px; overflow: auto }
.bar { display: flex; height: 12px }
.legend { display: flex; flex-wrap: wrap; gap: 2px 16px; margin: 8px 0 0; font-size: 12.5px }
.legend i { display: inline-block; width: 11px; height: 11px; margin: 0 5px -1px 0 }
.legend i.ramp { width: 160px; margin-left: 5px }
#tip, #brush { position: fixed; pointer-events: none }
#tip { max-width: 420px; padding: 6px 10px; border-radius: 5px; background: #1c2430; color: white;
       font-size: 12.5px; white-space: pre-line }
#brush { background: #1c243033 }
</style>
</head>
<body>
<h1 id="title"></h1>
<p id="chip"><noscript>This report is drawn by its own script. Allow JavaScript.</noscript></p>
<main>
<div class="cards" id="cards"></div>
<div class="pair">
  <section><h2>Where the cycles go</h2><table><tbody id="phases"></tbody></table></section>
  <section><h2>Lower bounds</h2><table><tbody id="bounds"></tbody></table></section>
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
  <header><h2>Operations</h2><input id="filter" type="search" placeholder="Filter by name"></header>
  <p id="operations-note"></p>
  <div class="scroll"><table>
    <thead><tr>
      <th>Name<th>Cycles<th>Share<th>Steps<th>Utilisation<th>Peak SRAM<th>Phases
    </tr></thead>
    <tbody id="operations"></tbody>
  </table></div>
</section>
</main>
<div id="brush" hidden></div>
<div id="tip" hidden></div>
)page";

}  // namespace weft::detail::page
