"use strict";
// Sortable tables, the choice of curves, their readouts, and the slider of the decision maps.
// Names reach the page as text nodes only, never as markup.

const COLLATOR = new Intl.Collator("en", { numeric: true });

// A cell with no value goes last, whichever way the column is sorted.
function compareCells(a, b, sign) {
  if (!("value" in a.dataset)) return sign * COLLATOR.compare(a.textContent, b.textContent);
  const [x, y] = [a, b].map((cell) => parseFloat(cell.dataset.value));
  return Number.isNaN(x) - Number.isNaN(y) || sign * (x - y) || 0;
}

function sortBy(table, heading) {
  const opposite = { ascending: "descending", descending: "ascending" };
  const order = opposite[heading.getAttribute("aria-sort")] ?? heading.dataset.first ?? "ascending";
  table.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", order);
  const [body, column, sign] = [table.tBodies[0], heading.cellIndex, order === "ascending" ? 1 : -1];
  body.append(...[...body.rows].sort((a, b) => compareCells(a.cells[column], b.cells[column], sign)));
}

for (const heading of document.querySelectorAll("table.sortable thead th")) {
  const button = Object.assign(document.createElement("button"), { type: "button" });
  button.textContent = heading.textContent;
  heading.replaceChildren(button);
  heading.onclick = () => sortBy(heading.closest("table"), heading);
}

for (const slider of document.querySelectorAll(".slider")) {
  const input = slider.querySelector("input");
  const layers = [...slider.querySelectorAll("[data-k]")];
  input.oninput = () => {
    const chosen = layers[input.valueAsNumber];
    for (const layer of layers) layer.style.display = layer === chosen ? "" : "none";
    slider.querySelector("output").textContent = `k = ${chosen.dataset.k}`;
    input.setAttribute("aria-valuetext", `k = ${chosen.dataset.k}`);
  };
  follow(input.oninput);
}

// Going back, a browser restores the controls after this script has run.
function follow(show) {
  show();
  addEventListener("pageshow", () => setTimeout(show));
}

for (const holder of document.querySelectorAll(".choices")) {
  const selects = [...holder.querySelectorAll("select")];
  const show = () => {
    for (const choice of holder.querySelectorAll(".choice")) {
      choice.hidden = selects.some((select) => choice.dataset[select.name] !== select.value);
    }
    holder.querySelector(".absent").hidden = holder.querySelector(".choice:not([hidden])") !== null;
  };
  for (const select of selects) select.onchange = show;
  follow(show);
}

for (const svg of document.querySelectorAll("svg[data-readout]")) {
  const cursor = svg.querySelector(".cursor");
  const box = Object.assign(document.createElement("div"), { className: "readout", role: "status", hidden: true });
  svg.after(box);
  let stops, index = -1;
  const every = () => (stops ??= JSON.parse(svg.dataset.readout));
  const hide = () => {
    box.hidden = true;
    cursor.style.display = "";
  };
  const show = (wanted) => {
    index = Math.max(0, Math.min(every().length - 1, wanted));
    const [x, lines] = stops[index];
    cursor.setAttribute("transform", `translate(${x})`);
    cursor.style.display = "block";
    box.textContent = lines.join("\n");
    box.classList.toggle("left", x > svg.viewBox.baseVal.width / 2 + svg.viewBox.baseVal.x);
    box.hidden = false;
  };
  svg.onpointermove = svg.onpointerdown = (event) => {
    const { x } = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
    const gaps = every().map(([at]) => Math.abs(at - x));
    show(gaps.indexOf(Math.min(...gaps)));
  };
  svg.onkeydown = ({ key }) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (step) show(index + step);
  };
  svg.onpointerleave = (event) => event.pointerType === "touch" || hide();
  svg.onblur = hide;
}

for (const holder of document.querySelectorAll(".threshold")) {
  const input = holder.querySelector("input");
  const rows = JSON.parse(holder.dataset.rows);
  input.oninput = () => {
    const figures = rows[input.valueAsNumber];
    holder.querySelectorAll("output").forEach((output, place) => {
      output.textContent = figures[place].toLocaleString("en", { maximumFractionDigits: 4 });
    });
  };
  follow(input.oninput);
}

// A printed page is whole, so every folded part opens for it.
let folded = [];
addEventListener("beforeprint", () => {
  folded = [...document.querySelectorAll("details:not([open])")];
  for (const part of folded) part.open = true;
});
addEventListener("afterprint", () => {
  for (const part of folded) part.open = false;
});
