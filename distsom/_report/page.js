// What every report has: one number format, tables that sort, and pictures that download.
"use strict";
const byId = (id) => document.getElementById(id);

function number(value) {
  const size = Math.abs(value);
  if (value === null) return "none";
  if (size >= 1e15 || (size > 0 && size < 1e-4)) return Number(value.toPrecision(4)).toExponential();
  return value.toLocaleString("en", size >= 9999.5 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 4, useGrouping: false });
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
    ? (a, b) => a.replace(/[,%<>]/g, "") - b.replace(/[,%<>]/g, "")
    : (a, b) => a.localeCompare(b, "en", { numeric: true });
  for (const other of head.parentElement.cells) other.removeAttribute("aria-sort");
  head.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  body.append(...[...body.rows].sort((a, b) => !text(a) - !text(b) || sign * compare(text(a), text(b))));
}

for (const button of document.querySelectorAll("th button")) button.addEventListener("click", () => sortBy(button.parentElement));
for (const image of document.images) {
  element(image.previousElementSibling, "a", "SVG", { href: image.src, download: `${image.alt}.svg`, class: "download" });
}

// On paper a wide table goes in pieces that each have its first column. Plain headings are repeated on every page.
function printedPieces(table) {
  const lengths = [...table.rows[0].cells].map((_, column) =>
    Math.max(...[...table.rows].flatMap((row, number) => row.cells[column].textContent.split(number ? "\n" : " ")).map((text) => Math.min(text.length, 40))) + 3);
  const pieces = [[0]];
  for (let column = 1; column < lengths.length; column++) {
    const last = pieces.at(-1);
    if (last.length > 1 && [...last, column].reduce((sum, other) => sum + lengths[other], 0) > 115) pieces.push([0]);
    pieces.at(-1).push(column);
  }
  return pieces.map((columns) => {
    const piece = table.cloneNode(true);
    for (const head of piece.rows[0].cells) head.replaceChildren(head.textContent);
    for (const row of piece.rows) row.replaceChildren(...columns.map((column) => row.cells[column]));
    piece.className = "printed";
    return piece;
  });
}

const removePieces = () => document.querySelectorAll(".printed").forEach((piece) => piece.remove());
addEventListener("beforeprint", () => {
  removePieces();
  for (const box of document.querySelectorAll(".scroll")) box.after(...printedPieces(box.firstElementChild));
});
addEventListener("afterprint", removePieces);

const closed = () => [...document.querySelectorAll("details:not([open])")];
let openedToPrint = [];
addEventListener("beforeprint", () => (openedToPrint = closed()).forEach((details) => (details.open = true)));
addEventListener("afterprint", () => openedToPrint.forEach((details) => (details.open = false)));
