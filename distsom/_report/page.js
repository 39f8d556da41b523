// What every report has: one number format, tables that sort, and pictures that download.
"use strict";
const byId = (id) => document.getElementById(id);

function number(value) {
  const size = Math.abs(value);
  if (value === null) return "none";
  if (size >= 1e15 || (size > 0 && size < 1e-4)) return Number(value.toPrecision(4)).toExponential();
  return value.toLocaleString("en", size >= 1000 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 4 });
}

function element(parent, tag, text = "", attributes = {}) {
  const inSvg = tag === "svg" || parent instanceof SVGElement;
  const child = inSvg ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  child.textContent = text;
  for (const [name, value] of Object.entries(attributes)) child.setAttribute(name, value);
  return parent.appendChild(child);
}

function sortBy(head) {
  const body = head.closest("table").tBodies[0];
  const sign = head.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  const text = (row) => row.cells[head.cellIndex].textContent;
  const compare = head.classList.contains("value")
    ? (a, b) => a.replaceAll(",", "") - b.replaceAll(",", "")
    : (a, b) => a.localeCompare(b, "en", { numeric: true });
  for (const other of head.parentElement.cells) other.removeAttribute("aria-sort");
  head.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  body.append(...[...body.rows].sort((a, b) => !text(a) - !text(b) || sign * compare(text(a), text(b))));
}

for (const button of document.querySelectorAll("th button")) button.addEventListener("click", () => sortBy(button.parentElement));
for (const image of document.images) {
  element(image.previousElementSibling, "a", "SVG", { href: image.src, download: `${image.alt}.svg`, class: "download" });
}

const closed = () => [...document.querySelectorAll("details:not([open])")];
let openedToPrint = [];
addEventListener("beforeprint", () => (openedToPrint = closed()).forEach((details) => (details.open = true)));
addEventListener("afterprint", () => openedToPrint.forEach((details) => (details.open = false)));
