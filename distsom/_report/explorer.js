"use strict";
const byId = (id) => document.getElementById(id);
const nodes = JSON.parse(byId("nodes").textContent);
const cells = [...document.querySelectorAll("[data-node]")];
const levels = nodes.levels && Uint8Array.from(atob(nodes.levels), (letter) => letter.charCodeAt(0));
const number = (value) => value === null ? "none" : Math.abs(value) >= 1e3 && Math.abs(value) < 1e15 ? value.toLocaleString("en") : String(value);
let current = 0;
let pinned = false;

function element(parent, tag, text = "") {
  const child = parent.appendChild(document.createElement(tag));
  child.textContent = text;
  return child;
}

function table(parent, rows) {
  const body = element(parent, "table");
  for (const [name, value] of rows) {
    const row = element(body, "tr");
    element(row, "td", name);
    element(row, "td", value).className = "value";
  }
}

function paint() {
  const layer = byId("layer").value;
  const values = nodes[layer].map((value, node) => layer === "ridge" || nodes.hits[node] ? value : null);
  const present = values.filter((value) => value !== null);
  const low = present.reduce((a, b) => Math.min(a, b));
  const high = present.reduce((a, b) => Math.max(a, b));
  cells.forEach((cell, node) => {
    cell.classList.toggle("empty", values[node] === null);
    const share = Math.max(0, (values[node] - low) / (high - low || 1));
    cell.setAttribute("fill", nodes.palette[Math.round(share * (nodes.palette.length - 1))]);
  });
  byId("low").textContent = number(low);
  byId("high").textContent = number(high);
  byId("ramp").style.background = `linear-gradient(to right, ${nodes.palette})`;
}

function drawPrototype(parent, node) {
  const length = levels.length / cells.length;
  const values = levels.subarray(node * length, (node + 1) * length);
  const canvas = element(parent, "canvas");
  const pen = canvas.getContext("2d");
  if (nodes.image) {
    const [height, width, channels = 1] = nodes.image;
    Object.assign(canvas, { height, width, className: "image" });
    const image = pen.createImageData(width, height);
    image.data.set(image.data.map((_, i) => i % 4 === 3 ? 255 : values[(i >> 2) * channels + (i % 4) % channels]));
    pen.putImageData(image, 0, 0);
  } else {
    Object.assign(canvas, { height: 264, width: 640 });
    Object.assign(pen, { strokeStyle: "#31688e", lineWidth: 2 });
    values.forEach((level, i) => pen.lineTo(4 + 632 * i / Math.max(length - 1, 1), 260 - level));
    pen.stroke();
  }
  element(parent, "p", `The scale runs from ${nodes.range.map(number).join(" to ")}.`).className = "quiet";
}

function show(node) {
  current = node;
  byId("cursor").setAttribute("d", cells[node].getAttribute("d"));
  const panel = byId("node");
  panel.replaceChildren();
  element(panel, "h3", `Node ${node}: row ${Math.floor(node / nodes.columns)}, column ${node % nodes.columns}`);
  const facts = [["hits", number(nodes.hits[node])], ["quantization error", number(nodes.error[node])]];
  table(panel, nodes.groups.length ? [...facts, ["group", nodes.groups[node]]] : facts);
  if (nodes.labels?.[node].length) {
    element(panel, "h3", "Commonest labels");
    table(panel, nodes.labels[node].map(([label, count]) => [nodes.classes[label], `${number(count)} hits`]));
  }
  element(panel, "h3", "Prototype");
  if (levels) drawPrototype(panel, node);
  if (nodes.names) table(panel, nodes.names.map((name, i) => [name, number(nodes.numbers[node * nodes.names.length + i])]));
}

byId("map").addEventListener("pointerover", ({ target }) => {
  if (target.dataset.node && !pinned) show(Number(target.dataset.node));
});
byId("map").addEventListener("click", ({ target }) => {
  if (!target.dataset.node) return;
  pinned = !pinned || Number(target.dataset.node) !== current;
  show(Number(target.dataset.node));
});
byId("map").addEventListener("keydown", (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -nodes.columns, ArrowDown: nodes.columns }[event.key];
  if (!step) return;
  event.preventDefault();
  if (cells[current + step]) show(current + step);
});
byId("layer").addEventListener("change", paint);
paint();
