#pragma once

#include <string_view>

namespace weft::detail::page {

/// Every page up to its body.
inline constexpr std::string_view head = R"page(<!DOCTYPE html>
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
table + h2 { margin-top: 16px }
p { margin: 2px 0 10px; color: #566070 }
section, .card { min-width: 0; padding: 14px 16px; border: 1px solid #dde1e7; border-radius: 8px;
                 background: white }
main, .cards, .pair { display: grid; gap: 12px }
.cards { grid-template-columns: repeat(auto-fit, minmax(140px, 1fr)) }
.card b { display: block; font-size: 18px }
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
#operations button, th button { padding: 0; border: 0; background: none; color: #1f5fae; text-align: left }
.plain th:last-child, .plain td:last-child { width: auto }
#operations td { vertical-align: top }
#operations small { display: block; max-width: 34em; color: #566070 }
.layers th:last-child, .layers td:last-child { width: 12% }
.layers td:first-child { min-width: 16em }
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
)page";

/// The start of every page's script: its data, and how figures and names are shown.
inline constexpr std::string_view common = R"page(
const byId = id => document.getElementById(id);
const data = JSON.parse(byId('data').textContent);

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
const joules = value => scaled(value * 1e12, 1000, ['pJ', 'nJ', '\u00b5J', 'mJ', 'J', 'kJ']);
const metric = value => scaled(value, 1000, ['', 'k', 'M', 'G', 'T', 'P']).trim();
const times = factor => factor > 0 ? factor.toFixed(2) + '\u00d7' : 'none';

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

function addCard(label, value, note) {
  const card = element('div', {}, element('span', {}, label), element('b', {}, value),
                       element('span', {}, note));
  card.className = 'card';
  byId('cards').append(card);
}

const limitColours = {
  compute: '#2f6fbd', padding: '#56b4e9', 'idle cores': '#8d6bc4', dram: '#d55e00',
  'dram ports': '#e69f00', links: '#c2477f', sram: '#12876a', sync: '#98a2b0', fixed: '#1c2430'};
const limitLegend = list => ['Limited by', ...Object.entries(limitColours)
    .filter(([name]) => list.some(entry => entry.limit === name))
    .map(([name, colour]) => swatch(colour, name))];
)page";

}  // namespace weft::detail::page
