// What the plots share: scales, axes, many points in one path, and a tip that names the nearest.

const [DOWN, UP] = PALETTE;
const MUTED = "#a8a8a8";
const LINE_HEIGHT = 14;
const REACH = 20;

const ruler = document.createElement("canvas").getContext("2d");
ruler.font = "12px system-ui, sans-serif";
const textWidth = (text) => ruler.measureText(text).width;

function wrap(text, width) {
  const lines = [];
  for (const word of text.split(" ").map((own) => clip(own, 28))) {
    if (lines.length && textWidth(`${lines.at(-1)} ${word}`) <= width) lines.push(`${lines.pop()} ${word}`);
    else lines.push(word);
  }
  return lines;
}

function extent(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) {
    if (Number.isFinite(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
  }
  return low <= high ? [low, high] : [0, 0];
}

function linearScale([low, high], [from, to], nTicks) {
  if (low === high) [low, high] = [low - 1, high + 1];
  const scale = (value) => from + ((value - low) / (high - low)) * (to - from);
  const rough = (high - low) / Math.max(nTicks, 2);
  const step = [1, 2, 5, 10].map((factor) => factor * 10 ** Math.floor(Math.log10(rough))).find((own) => own >= rough);
  const first = Math.ceil(low / step);
  const values = Array.from({ length: Math.floor(high / step) - first + 1 }, (_, at) => (first + at) * step);
  const digits = Math.min(Math.max(Math.ceil(Math.log10(Math.max(-low, high) / step)) + 1, 1), 12);
  scale.ticks = values.map((value) => [scale(value), number(value, digits)]);
  return scale;
}

function padded([low, high], share = 0.05) {
  return [low - share * (high - low), high + share * (high - low)];
}

class Chart {
  // The plot lies within `left`, `right`, `top` and `bottom`. What is written under it makes the chart taller.
  constructor(host, height, width = host.clientWidth || 600) {
    Object.assign(this, { host, width, left: 66, right: width - 10, top: 10, bottom: height, floor: height });
    this.root = svg("svg", { "aria-hidden": "true" });
    this.tip = html("div", { class: "tip", role: "tooltip", hidden: "" });
    host.replaceChildren(this.root, this.tip);
    this.reachDownTo(height);
  }

  reachDownTo(y) {
    this.floor = Math.max(this.floor, y);
    this.root.setAttribute("viewBox", `0 0 ${this.width} ${this.floor + 6}`);
  }

  add(tag, attributes, ...children) {
    return this.root.appendChild(svg(tag, attributes, ...children));
  }

  text(text, x, y, anchor = "middle", attributes = {}) {
    return this.add("text", { x, y, "text-anchor": anchor, ...attributes }, text);
  }

  linesBelow(lines, x, y, anchor = "middle") {
    lines.forEach((line, at) => this.text(line, x, y + (at + 1) * LINE_HEIGHT, anchor));
    this.reachDownTo(y + lines.length * LINE_HEIGHT);
  }

  paths(paths, stroke, attributes = {}) {
    const d = paths.map((path) => `M${path.map(([x, y]) => `${x.toFixed(1)} ${y.toFixed(1)}`).join("L")}`).join("");
    return this.add("path", { d, stroke, fill: "none", ...attributes });
  }

  dots(points, stroke, size, opacity = 1) {
    const d = [...new Set(points.map(({ x, y }) => `M${x.toFixed(0)} ${y.toFixed(0)}h0`))].join("");
    this.add("path", { d, stroke, opacity, "stroke-width": size, "stroke-linecap": "round", class: "dots" });
  }

  yAxis(ticks, title) {
    this.paths(ticks.map(([y]) => [[this.left, y], [this.right, y]]), "#ececec");
    for (const [y, label] of ticks) this.text(label, this.left - 5, y + 4, "end");
    const middle = (this.top + this.bottom) / 2;
    this.text(clip(title, 44), 0, 0, "middle", { transform: `translate(11 ${middle}) rotate(-90)` });
  }

  xAxis(ticks, title) {
    const marks = ticks.map(([x]) => [[x, this.bottom], [x, this.bottom + 4]]);
    this.paths([[[this.left, this.bottom], [this.right, this.bottom]], ...marks], "#585858");
    for (const [x, label] of ticks) this.linesBelow([label], Math.min(x, this.width - textWidth(label) / 2), this.bottom + 3);
    this.linesBelow(wrap(title, this.right - this.left), (this.left + this.right) / 2, this.floor + 4);
  }

  // `describe` words the tip of a point, and `choose` is called with the one that is clicked.
  namePoints(points, describe, choose = null) {
    const nearest = (event) => {
      const box = this.root.getBoundingClientRect();
      const [x, y] = [event.clientX - box.left, event.clientY - box.top].map((own) => (own * this.width) / box.width);
      let [best, distance] = [null, REACH];
      for (const point of points) {
        const own = Math.hypot(point.x - x, point.y - y);
        if (own < distance) [best, distance] = [point, own];
      }
      return best;
    };
    this.root.onpointermove = this.root.onpointerdown = (event) => {
      const point = nearest(event);
      this.showTip(point, point && describe(point));
      this.root.style.cursor = point && choose ? "pointer" : "";
    };
    this.root.onpointerleave = (event) => event.pointerType === "mouse" && this.showTip(null);
    this.root.onclick = (event) => nearest(event) && choose?.(nearest(event));
  }

  showTip(point, text) {
    this.tip.hidden = !point;
    if (!point) return;
    this.tip.textContent = text;
    const { offsetWidth, offsetHeight } = this.tip;
    this.tip.style.left = `${Math.max(Math.min(point.x - offsetWidth / 2, this.width - offsetWidth), 0)}px`;
    this.tip.style.top = `${point.y > offsetHeight + 14 ? point.y - offsetHeight - 12 : point.y + 14}px`;
  }
}
