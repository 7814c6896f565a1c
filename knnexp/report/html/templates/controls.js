// Sortable tables, and the slider of the decision maps.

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
  const label = heading.textContent;
  heading.replaceChildren();
  add(heading, "button", { type: "button" }, label);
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
  input.oninput();
}
