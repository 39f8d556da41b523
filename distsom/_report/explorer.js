// The map that answers to the pointer and the keyboard.
"use strict";
const nodes = JSON.parse(byId("nodes").textContent);
const [map, layerMenu, findMenu] = ["map", "layer", "find"].map(byId);
const nRows = nodes.hits.length / nodes.columns;
const pitch = nodes.hexagonal ? Math.sqrt(0.75) : 1;
const rowOf = (node) => Math.floor(node / nodes.columns);
const placeOf = (node) => [(node % nodes.columns) + (nodes.hexagonal ? (rowOf(node) % 2) / 2 : 0), rowOf(node) * pitch];
const whereHit = (values) => values.map((value, node) => (nodes.hits[node] ? value : null));
let current = 0;
let pinned = false;

// The grid, with its rows and columns numbered.
const letter = Math.max(nodes.columns, nRows) / 32;
const margin = 0.6 + 2 * letter;
map.setAttribute("viewBox", [-margin, -margin, nodes.columns + margin + 0.2, (nRows - 1) * pitch + margin + 0.7].join(" "));
const cells = nodes.hits.map((_, node) => {
  const [x, y] = placeOf(node);
  const d = `M${nodes.outline.map(([dx, dy]) => `${(x + dx).toFixed(3)} ${(y + dy).toFixed(3)}`).join(" ")}z`;
  return element(map, "path", "", { d, "data-node": node, "stroke-width": 0.03 });
});
const overlay = element(map, "g", "", { "pointer-events": "none", "font-family": "sans-serif", "font-size": 10, "text-anchor": "middle" });
// Browsers draw no font as small as a fraction of a cell, so text is scaled down instead.
const write = (parent, text, x, y, size) => element(parent, "text", text, { transform: `translate(${x} ${y}) scale(${size / 10})`, y: 3.5 });
const every = Math.ceil(Math.max(nodes.columns, nRows) / 15);
for (let column = 0; column < nodes.columns; column += every) write(overlay, column, column, -0.6 - letter, letter * 0.9);
for (let row = 0; row < nRows; row += every) write(overlay, row, -0.6 - letter, row * pitch, letter * 0.9);
if (nodes.groups) element(overlay, "path", "", { d: nodes.groups.borders, fill: "none", stroke: "#111", "stroke-width": letter / 9, "stroke-linecap": "round" });
const groupNames = element(overlay, "g");
for (const node of nodes.groups?.named ?? []) write(groupNames, nodes.groups.names[nodes.groups.codes[node]].slice(0, 12), ...placeOf(node), letter * 0.9);
const cursor = element(overlay, "path", "", { id: "cursor", fill: "none" });

// Each layer gives its legend, and `colours`: one for every node, or null for none.
function ramp(values, { logarithmic = false, clipped = true, range } = {}) {
  const sorted = values.filter((value) => value !== null).sort((a, b) => a - b);
  const cut = clipped ? Math.floor(sorted.length / 100) : 0;
  const [low, high] = range ?? [sorted[cut] ?? 0, sorted.at(-1 - cut) ?? 0];
  const scale = logarithmic ? Math.log : (value) => value;
  const ends = [(sorted[0] < low ? "≤ " : "") + number(low), (sorted.at(-1) > high ? "≥ " : "") + number(high)];
  const colours = values.map((value) => {
    const share = (scale(value) - scale(low)) / (scale(high) - scale(low) || 1);
    return value === null ? null : nodes.palette[Math.round(Math.min(Math.max(share, 0), 1) * (nodes.palette.length - 1))];
  });
  return { colours, ends, palette: nodes.palette, note: logarithmic ? "The scale is logarithmic." : "" };
}

function groups() {
  const { codes, colours, names } = nodes.groups;
  const swatches = names.length > 40 ? [] : names.map((name, code) => [colours[code], name]);
  return { colours: codes.map((code) => colours[code]), swatches, note: names.some((name) => name.endsWith("*")) ? "* does not come back in refits" : "" };
}

function commonest(kind) {
  const colours = new Map(kind.colours);
  const swatches = kind.colours.slice(0, 20).map(([code, colour]) => [colour, kind.names[code]]);
  if (kind.colours.length > 20) swatches.push([kind.colours[20][1], `${kind.colours.length - 20} others`]);
  return { colours: kind.counts.map((own) => (own.length ? colours.get(own[0][0]) : null)), swatches };
}

function shareOf(kind, code) {
  const shares = kind.counts.map((own, node) => own.find(([other]) => other === code)?.[1] / nodes.hits[node] || null);
  const title = `share of a node's rows with ${kind.title} ${kind.names[code]}`;
  const note = `White nodes have none.${kind.most ? ` Only the ${kind.most} commonest of each node are counted.` : ""}`;
  return { ...ramp(shares, { range: [0, 1] }), ends: ["0%", "100%"], title, note };
}

const layers = [];
const addLayer = (parent, title, layer) => element(parent, "option", title, { value: layers.push(() => ({ title, ...layer() })) - 1 });
if (nodes.groups) addLayer(layerMenu, "group", groups);
for (const kind of nodes.kinds) addLayer(layerMenu, `commonest ${kind.title}`, () => commonest(kind));
if (nodes.measured) addLayer(layerMenu, "mean label", () => ramp(nodes.measured));
addLayer(layerMenu, "hits", () => {
  const busy = nodes.hits.filter(Boolean).sort((a, b) => a - b);
  return ramp(whereHit(nodes.hits), { logarithmic: busy.at(-1) > 10 * busy[busy.length >> 1], clipped: false });
});
addLayer(layerMenu, "quantization error", () => ramp(whereHit(nodes.error)));
addLayer(layerMenu, "distance to neighbours", () => ramp(nodes.ridge));
const isCut = nodes.features.length < nodes.nFeatures;
const featuresTitle = isCut ? `The ${number(nodes.features.length)} most varied of ${number(nodes.nFeatures)} features` : "Features";
const featureMenu = element(layerMenu, "optgroup", "", { label: featuresTitle });
nodes.features.forEach((name, place) => addLayer(featureMenu, name, () => ramp(nodes.values[place])));
for (const kind of nodes.kinds) {
  const menu = element(findMenu, "optgroup", "", { label: kind.title });
  kind.names.forEach((name, code) => addLayer(menu, name, () => shareOf(kind, code)));
}
findMenu.parentElement.hidden = !nodes.kinds.length;

layerMenu.value = "0";
let lastLayer = "0";
const shownLayer = () => layers[findMenu.value || lastLayer]();

function paint() {
  lastLayer = layerMenu.value || lastLayer;
  layerMenu.value = findMenu.value ? "" : lastLayer;
  const layer = shownLayer();
  showLegend(byId("legend"), layer);
  layer.colours.forEach((colour, node) => {
    cells[node].setAttribute("fill", colour ?? "#fff");
    cells[node].setAttribute("stroke", colour ? "#fff" : "#c8c8c8");
  });
  groupNames.setAttribute("display", layerMenu.value === "0" ? "inline" : "none");
}

// The panel about one node.
function table(parent, rows) {
  const body = element(parent, "table");
  return rows.map(([name, value]) => {
    const row = element(body, "tr");
    element(row, "td", name);
    element(row, "td", value, { class: "value" });
    return row;
  });
}

const pixels = nodes.images && Uint8Array.from(atob(nodes.images.levels), (byte) => byte.charCodeAt(0));

function drawImage(parent, node) {
  const [height, width, channels = 1] = nodes.images.shape;
  const own = pixels.subarray(node * height * width * channels);
  const pen = element(parent, "canvas", "", { height, width }).getContext("2d");
  const image = pen.createImageData(width, height);
  image.data.set(image.data.map((_, i) => (i % 4 === 3 ? 255 : own[(i >> 2) * channels + ((i % 4) % channels)])));
  pen.putImageData(image, 0, 0);
}

function drawPrototype(panel, node) {
  const score = (place) => Math.min(Math.max((nodes.values[place][node] - nodes.means[place]) / nodes.spreads[place] || 0, -3), 3);
  if (isCut) element(panel, "p", `${featuresTitle}.`, { class: "quiet" });
  element(panel, "p", "Numbers are in the data's units. What is drawn is in standard deviations from the mean of all rows, up to 3.", { class: "quiet" });
  if (nodes.features.length > 24) {
    const curve = element(panel, "svg", "", { class: "curve", viewBox: `0 -3.1 ${nodes.features.length - 1} 6.2`, preserveAspectRatio: "none" });
    element(curve, "path", "", { d: `M0 0H${nodes.features.length}`, stroke: "#ccc" });
    element(curve, "polyline", "", { points: nodes.features.map((_, place) => `${place},${-score(place)}`).join(" "), stroke: "#31688e" });
  }
  if (nodes.features.length > 100) return;
  table(panel, nodes.features.map((name, place) => [name, number(nodes.values[place][node])])).forEach((row, place) => {
    const bar = element(element(row, "td", "", { class: "bar" }), "span").style;
    Object.assign(bar, { marginLeft: `${50 + Math.min(score(place), 0) * 50 / 3}%`, width: `${Math.abs(score(place)) * 50 / 3}%` });
    bar.background = score(place) > 0 ? "#c0392b" : "#31688e";
  });
}

function show(node) {
  current = node;
  cursor.setAttribute("d", cells[node].getAttribute("d"));
  const panel = byId("node");
  panel.replaceChildren();
  element(panel, "h3", `Node ${node}: row ${rowOf(node)}, column ${node % nodes.columns}`);
  const facts = [["hits", number(nodes.hits[node])], ["quantization error", number(nodes.error[node])]];
  if (nodes.groups) facts.push(["group", nodes.groups.names[nodes.groups.codes[node]]]);
  if (nodes.measured) facts.push(["mean label", number(nodes.measured[node])]);
  table(panel, facts);
  for (const kind of nodes.kinds.filter(({ counts }) => counts[node].length)) {
    element(panel, "h3", `Commonest ${kind.title}`);
    table(panel, kind.counts[node].slice(0, 4).map(([code, count]) => [kind.names[code], `${number(count)} ${count === 1 ? "row" : "rows"}`]));
  }
  element(panel, "h3", "Prototype");
  (nodes.images ? drawImage : drawPrototype)(panel, node);
}

function pin(isPinned) {
  pinned = isPinned;
  byId("unpin").style.visibility = pinned ? "visible" : "hidden";
}

map.addEventListener("pointerover", ({ target }) => target.dataset.node && !pinned && show(Number(target.dataset.node)));
map.addEventListener("click", ({ target }) => {
  if (!target.dataset.node) return;
  pin(!pinned || Number(target.dataset.node) !== current);
  show(Number(target.dataset.node));
});
map.addEventListener("keydown", (event) => {
  const [down, right] = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0], Enter: [0, 0] }[event.key] ?? [];
  if (down === undefined) return;
  event.preventDefault();
  if (event.key === "Enter") pin(!pinned);
  const [row, column] = [rowOf(current) + down, (current % nodes.columns) + right];
  if (row >= 0 && row < nRows && column >= 0 && column < nodes.columns) show(row * nodes.columns + column);
});
addEventListener("keydown", ({ key }) => key === "Escape" && pin(false));
byId("unpin").addEventListener("click", () => pin(false));
byId("save").addEventListener("click", ({ target }) => {
  const layer = shownLayer();
  target.download = `map - ${layer.title.replace(/[^\p{L}\p{N} _.-]/gu, "_")}.svg`;
  target.href = `data:image/svg+xml;charset=utf-8,${encodeURIComponent(asFigure(map, { ...layer, title: `Map: ${layer.title}` }))}`;
});
byId("window").style.setProperty("--zoomed", `max(200%, ${Math.round(44 * map.viewBox.baseVal.width)}px)`);
byId("zoom").addEventListener("click", ({ target }) => target.setAttribute("aria-pressed", byId("window").classList.toggle("zoomed")));
layerMenu.addEventListener("change", () => {
  findMenu.value = "";
  paint();
});
findMenu.addEventListener("change", paint);
addEventListener("pageshow", () => setTimeout(paint)); // Going back may restore the menus after this script has run.
paint();
pin(false);
show(nodes.hits.reduce((best, hits, node) => (hits > nodes.hits[best] ? node : best), 0));
