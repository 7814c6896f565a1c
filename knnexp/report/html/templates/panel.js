"use strict";

// One panel of a chart over k. Names reach the page as text nodes only, never as markup.

const PANEL_HEIGHT = 350;
const NARROWEST = 200;

function add(parent, tag, attributes = {}, text = "") {
  const inSvg = tag === "svg" || parent instanceof SVGElement;
  const node = inSvg
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return parent.appendChild(node);
}

function figure(value) {
  if (value === null) return "–";
  const size = Math.abs(value);
  if (size >= 1e9) return value.toPrecision(3);
  if (size >= 100) return Math.round(value).toLocaleString("en");
  if (size > 0 && size < 0.01) return String(Number(value.toPrecision(2)));
  return value.toFixed(size >= 0.9995 && size < 0.999995 ? 5 : 3);
}

class Panel {
  constructor(holder, { ks, room }, scale, title, aside = "") {
    Object.assign(this, { holder, ks, scale });
    const width = Math.max(holder.clientWidth, NARROWEST);
    this.left = 12 + 7 * Math.max(...scale.ticks.map(([, label]) => label.length));
    this.right = width - 8;
    this.bottom = PANEL_HEIGHT - 44;
    this.head = room[0] * this.bottom;
    this.foot = (1 - room[1]) * this.bottom;

    const caption = add(holder, "figcaption", { style: `padding: 0 8px 0 ${this.left}px` });
    add(caption, "b", { title }, title);
    add(caption, "span", {}, aside);
    const viewBox = `0 0 ${width} ${PANEL_HEIGHT}`;
    this.svg = add(holder, "svg", { viewBox, tabindex: 0, role: "img", "aria-label": `${title} ${aside}` });
    this.behind = add(this.svg, "g");

    for (const [value, label] of scale.ticks) {
      this.across(this.y(value), "grid");
      this.text(this.left - 6, this.y(value) + 4, label, "end");
    }
    if (scale.baseline !== null) this.across(this.y(scale.baseline), "baseline");
    this.across(this.bottom, "axis");
    this.text((this.left + this.right) / 2, this.bottom + 37, ks.title, "middle");
  }

  x(k) {
    const warp = this.ks.log ? Math.log : (value) => value;
    const fraction = (warp(k) - warp(this.ks.low)) / (warp(this.ks.high) - warp(this.ks.low));
    return this.left + fraction * (this.right - this.left);
  }

  y(value) {
    const { low, high, stretch } = this.scale;
    const warp = (score) => (stretch ? Math.asinh((score - stretch[0]) / stretch[1]) : score);
    const fraction = (warp(value) - warp(low)) / (warp(high) - warp(low));
    return this.foot - fraction * (this.foot - this.head);
  }

  text(x, y, text, anchor, kind = "", parent = this.svg) {
    add(parent, "text", { x, y, "text-anchor": anchor, class: kind }, text);
  }

  across(y, kind) {
    add(this.svg, "line", { x1: this.left, x2: this.right, y1: y, y2: y, class: kind });
  }

  down(k, top, kind) {
    return add(this.svg, "line", { x1: this.x(k), x2: this.x(k), y1: top, y2: this.bottom, class: kind });
  }

  // The best k, where there is one, takes the place of the ticks near it.
  ticks(best) {
    const bestLabel = best?.toLocaleString("en");
    for (const [k, label] of this.ks.ticks) {
      const crowded = best && Math.abs(this.x(k) - this.x(best)) < 6 + 4 * (label + bestLabel).length;
      if (!crowded) this.text(this.x(k), this.bottom + 17, label, "middle");
    }
    if (best) this.text(this.x(best), this.bottom + 17, bestLabel, "middle", "strong");
  }

  points(ks, values) {
    return ks.flatMap((k, i) => (values[i] === null ? [] : [[this.x(k), this.y(values[i])]]));
  }

  line(ks, values, colour, width, dashes = []) {
    const points = this.points(ks, values);
    add(this.svg, "polyline", {
      class: "line",
      points: points.join(" "),
      stroke: colour,
      "stroke-width": width,
      "stroke-dasharray": dashes.map((dash) => dash * width).join(" ") || "none",
    });
    if (ks.length > 16) return;
    const r = ks.length === 1 ? 5 : width;
    for (const [cx, cy] of points) add(this.svg, "circle", { cx, cy, r, fill: colour });
  }

  // With one k the area has no width, so its outline is drawn thick.
  area(ks, lower, upper, colour, kind = "") {
    const edge = (own, other) => this.points(ks, own.map((value, i) => (other[i] === null ? null : value)));
    const points = [...edge(lower, upper), ...edge(upper, lower).reverse()].join(" ");
    const outline = { stroke: colour, "stroke-width": ks.length === 1 ? 16 : 0 };
    add(this.behind, "polygon", { class: kind, points, fill: colour, ...outline });
  }

  band({ k, validation, se }, colour, kind) {
    const edge = (sign) => validation.map((v, i) => (v === null || se[i] === null ? null : v + sign * se[i]));
    this.area(k, edge(-1), edge(1), colour, kind);
  }

  ring(k, value, colour) {
    if (value === null) return;
    add(this.svg, "circle", { class: "ring", cx: this.x(k), cy: this.y(value), r: 5.5, stroke: colour });
  }

  // Shows `rowsAt(k)`, a list of [label, text, colour], for the k under the pointer or the arrow keys.
  readOut(ks, rowsAt) {
    const box = add(this.holder, "div", { class: "readout", role: "status", hidden: "" });
    let cursor, index = -1;
    const hide = () => {
      cursor?.remove();
      box.hidden = true;
    };
    const show = (wanted) => {
      hide();
      index = Math.max(0, Math.min(ks.length - 1, wanted));
      cursor = this.down(ks[index], this.head, "cursor");
      box.replaceChildren();
      add(box, "b", {}, `k = ${ks[index].toLocaleString("en")}`);
      for (const [label, text, colour] of rowsAt(ks[index])) {
        const row = add(box, "div");
        add(row, "span", { style: `color: ${colour}` }, label);
        add(row, "span", {}, text);
      }
      box.hidden = false;
      const x = this.x(ks[index]);
      const beside = x > (this.left + this.right) / 2 ? x - 10 - box.offsetWidth : x + 10;
      box.style.left = `${Math.max(0, Math.min(beside, this.right - box.offsetWidth))}px`;
    };
    this.svg.onpointermove = this.svg.onpointerdown = (event) => {
      const x = event.clientX - this.svg.getBoundingClientRect().left;
      const gaps = ks.map((k) => Math.abs(this.x(k) - x));
      show(gaps.indexOf(Math.min(...gaps)));
    };
    this.svg.onkeydown = ({ key }) => {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
      if (step) show(index + step);
    };
    this.svg.onpointerleave = (event) => event.pointerType === "touch" || hide();
    this.svg.onblur = hide;
  }
}
