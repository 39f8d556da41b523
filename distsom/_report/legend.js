// The explorer's legend, on the page and in the picture that is downloaded.
// A legend has a `title`, and either `swatches` of a colour and a text each, or the `ends` of the `palette`.
"use strict";

function showLegend(box, { swatches = [], ends, palette, note }) {
  box.replaceChildren();
  for (const [colour, text] of swatches) {
    const entry = element(box, "span");
    element(entry, "span", "", { class: "swatch" }).style.background = colour;
    entry.append(text);
  }
  if (ends) {
    element(box, "span", ends[0]);
    element(box, "span", "", { id: "ramp" }).style.background = `linear-gradient(to right, ${palette})`;
    element(box, "span", ends[1]);
  }
  if (note) element(box, "span", note);
}

// The map under its title and beside its legend. A unit is a third of a millimetre.
function asFigure(map, { title, swatches = [], ends, palette, note }) {
  const [line, top, { width, height }] = [14, 26, map.viewBox.baseVal];
  const scale = 330 / Math.max(width, height);
  const texts = [...swatches.map(([, text]) => text), ...(ends ?? [])];
  const left = width * scale + 12;
  const wide = Math.ceil(Math.max(left + 22 + 6.5 * Math.max(...texts.map(({ length }) => length)), 8 * title.length, 6 * (note ?? "").length));
  const high = Math.ceil(top + Math.max(height * scale, ends ? 140 : line * (swatches.length + 1)) + (note ? 20 : 4));
  const size = { viewBox: `0 0 ${wide} ${high}`, width: `${(wide / 3).toFixed(1)}mm`, height: `${(high / 3).toFixed(1)}mm` };
  const figure = element(document.createElement("div"), "svg", "", { ...size, "font-family": "sans-serif", "font-size": 10 });
  element(figure, "rect", "", { width: wide, height: high, fill: "#fff" });
  element(figure, "text", title, { x: 4, y: 16, "font-size": 13 });
  const copy = element(figure, "svg", "", { viewBox: map.getAttribute("viewBox"), y: top, width: width * scale, height: height * scale });
  copy.append(...map.cloneNode(true).children);
  copy.querySelector("#cursor").remove();
  swatches.forEach(([colour, text], place) => {
    element(figure, "rect", "", { x: left, y: top + line * (place + 0.5), width: 10, height: 10, fill: colour });
    element(figure, "text", text, { x: left + 15, y: top + line * (place + 0.5) + 9 });
  });
  if (ends) {
    const step = 120 / palette.length;
    palette.forEach((colour, place) => element(figure, "rect", "", { x: left, y: top + 130 - step * (place + 1), width: 10, height: step + 0.4, fill: colour }));
    ends.forEach((text, place) => element(figure, "text", text, { x: left + 15, y: top + 133 - 120 * place }));
  }
  if (note) element(figure, "text", note, { x: 4, y: high - 6 });
  return new XMLSerializer().serializeToString(figure);
}
