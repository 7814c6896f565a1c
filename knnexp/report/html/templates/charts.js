// The curves of a report, and the overlay of a comparison, drawn from the data beside them.

const TRAINING = "var(--training)";
const VALIDATION = "var(--validation)";

function withError({ validation, se }, index) {
  return figure(validation[index]) + (se[index] === null ? "" : ` ± ${figure(se[index])}`);
}

// All the holders are placed before any is drawn, since the grid shares its width among them.
function holders(chart, count) {
  const panels = chart.querySelector(".panels");
  panels.replaceChildren();
  return Array.from({ length: count }, () => add(panels, "figure", { style: `min-height: ${PANEL_HEIGHT}px` }));
}

function drawZone(panel, from, to, kind, cause) {
  const zone = add(panel.behind, "g", { class: kind });
  const box = { x: panel.x(from), width: panel.x(to) - panel.x(from) };
  add(zone, "rect", { ...box, height: panel.bottom, class: "tint" });
  add(zone, "rect", { ...box, height: 3 });
  const [x, anchor] = kind === "overfit" ? [panel.left + 6, "start"] : [panel.right - 6, "end"];
  panel.text(x, 23, `${kind}ting`, anchor, "zone-name", zone);
  panel.text(x, 39, cause, anchor, "", zone);
}

function drawRootN(panel, root, best) {
  const x = panel.x(root);
  panel.down(root, panel.head, "root");
  const toLeft = x > panel.right - 26 || (root <= best && x > panel.left + 26);
  panel.text(x + (toLeft ? -4 : 4), panel.bottom - 7, "√n", toLeft ? "end" : "start");
}

function drawCurve(holder, data, scale, curve) {
  const { ks, recommended, rootN } = data;
  const valueAt = (k) => curve.validation[curve.k.indexOf(k)];
  const best = valueAt(curve.best);
  const panel = new Panel(holder, data, scale, curve.metric, curve.peak);
  const [overfit, underfit] = curve.zones;
  if (overfit !== null) drawZone(panel, ks.low, overfit, "overfit", "k too small");
  if (underfit !== null) drawZone(panel, underfit, ks.high, "underfit", "k too large");
  if (curve.k.length > 1 && ks.low < rootN && rootN < ks.high) drawRootN(panel, rootN, curve.best);
  panel.ticks(curve.best);
  panel.area(curve.k, curve.validation, curve.train, "var(--gap)");
  panel.band(curve, "var(--band)");
  if (best !== null) panel.down(curve.best, panel.y(best), "drop");
  panel.line(curve.k, curve.train, TRAINING, 2.2, [3.2, 1.5]);
  panel.line(curve.k, curve.validation, VALIDATION, 2.8);
  panel.ring(curve.best, best, VALIDATION);
  if (["scaler", "metric", "vote"].every((part) => curve[part] === recommended[part])) {
    const transform = `translate(${panel.x(recommended.k)} ${panel.y(valueAt(recommended.k))}) scale(.25)`;
    add(panel.svg, "use", { href: "#star", class: "star", transform });
  }
  panel.readOut(curve.k, (k) => [
    ["validation", withError(curve, curve.k.indexOf(k)), VALIDATION],
    ["training", figure(curve.train[curve.k.indexOf(k)]), TRAINING],
  ]);
}

function curvesChart(chart, data) {
  const [score, scaler, vote] = chart.querySelectorAll("select");
  const button = chart.querySelector("button");
  const pick = (setting) => ([scaler.value, vote.value] = [setting.scaler, setting.vote]);
  const draw = () => {
    const { scale, baseline, curves } = data.scores[score.value];
    const shown = curves.filter((curve) => curve.scaler === scaler.value && curve.vote === vote.value);
    const lead = shown.find((curve) => curve.metric === data.recommended.metric);
    chart.querySelector(".sentence").textContent = lead.sentence;
    chart.querySelector(".axis-title").textContent = scale.title;
    chart.querySelector(".baseline-words").textContent = baseline;
    for (const key of chart.querySelectorAll(".if-trained")) key.hidden = lead.train[0] === null;
    button.hidden = scaler.value === data.recommended.scaler && vote.value === data.recommended.vote;
    holders(chart, shown.length).forEach((holder, i) => drawCurve(holder, data, scale, shown[i]));
  };
  for (const select of [score, scaler, vote]) {
    select.onchange = draw;
    select.disabled = select.length === 1;
  }
  button.onclick = () => {
    pick(data.recommended);
    draw();
  };
  pick(data.first);
  return draw;
}

function drawOverlay(holder, data, training) {
  const title = training ? "training (seen rows)" : "validation (unseen rows)";
  const panel = new Panel(holder, data, data.scale, title);
  panel.ticks();
  for (const line of [...data.lines].reverse()) {
    if (data.bands && !training) panel.band(line, line.colour, "sheer");
    panel.line(line.k, training ? line.train : line.validation, line.colour, 2.4, line.dashes);
  }
  for (const line of training ? [] : [...data.lines].reverse()) {
    panel.ring(line.best, line.validation[line.k.indexOf(line.best)], line.colour);
  }
  const ks = [...new Set(data.lines.flatMap((line) => line.k))].sort((a, b) => a - b);
  panel.readOut(ks, (k) =>
    data.lines
      .filter((line) => line.k.includes(k))
      .map((line) => {
        const index = line.k.indexOf(k);
        return [line.label, training ? figure(line.train[index]) : withError(line, index), line.colour];
      }),
  );
}

function overlayChart(chart, data) {
  return () => holders(chart, data.training ? 2 : 1).forEach((holder, i) => drawOverlay(holder, data, i === 1));
}

for (const chart of document.querySelectorAll("[data-chart]")) {
  const data = JSON.parse(chart.querySelector("script").textContent);
  const draw = { curves: curvesChart, overlay: overlayChart }[chart.dataset.chart](chart, data);
  let width;
  const drawIfResized = () => {
    if (chart.clientWidth === width) return;
    width = chart.clientWidth;
    draw();
  };
  drawIfResized();
  addEventListener("resize", drawIfResized);
}
