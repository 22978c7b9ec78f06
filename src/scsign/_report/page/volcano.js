// Effect against evidence, for one contrast.

const MOST_LABELS = 10;

// Returns a function that marks a row's point, and names it if asked.
function drawVolcano(host, results, contrast, choose, width) {
  const { axis, directions } = results.contrasts[contrast];
  const rows = results.rowsOf(contrast).filter((row) => results.isTested(row) && Number.isFinite(results.size[row]));
  const { pvalue, statistic } = results.columns;
  const heights = rows.map((row) => (results.hasPvalues ? -Math.log10(pvalue[row]) : statistic[row]));
  const top = Math.max(extent(heights)[1], 2);
  const reach = 1.15 * (extent(rows.map((row) => Math.abs(results.size[row])))[1] || 1);

  const chart = new Chart(host, 340, width);
  chart.left = 52;
  const x = linearScale([directions.length > 1 ? -reach : 0, reach], [chart.left, chart.right], chart.width / 70);
  const y = linearScale([-0.02 * top, 1.15 * top], [chart.bottom, chart.top], 7);
  chart.yAxis(y.ticks, results.hasPvalues ? "−log₁₀ p" : "W (ratios that differ)");
  chart.xAxis(x.ticks, axis);
  if (directions.length > 1) {
    const [under, half] = [chart.floor + 2, (chart.right - chart.left) / 2 - 8];
    chart.linesBelow(wrap(`← ${clip(directions[1], 70)}`, half), chart.left, under, "start");
    chart.linesBelow(wrap(`${clip(directions[0], 70)} →`, half), chart.right, under, "end");
    chart.paths([[[x(0), chart.top], [x(0), chart.bottom]]], "#bdbdbd");
  }

  // A p-value of 0 lies above all others.
  const points = rows.map((row, at) => ({ row, x: x(results.size[row]), y: y(Math.min(heights[at], 1.08 * top)) }));
  const onSide = (side) => points.filter(({ row }) => results.side(row) === side);
  const hits = points.filter(({ row }) => results.side(row));
  drawThreshold(chart, hits, onSide(0));
  const size = points.length > 2000 ? 3.5 : 6;
  chart.dots(onSide(0), MUTED, size, 0.8);
  chart.dots(onSide(-1), DOWN, size + 1.5, 0.85);
  chart.dots(onSide(1), UP, size + 1.5, 0.85);
  const isOpen = ({ row }) => results.effect.some((name) => Math.abs(results.columns[name][row]) === Infinity);
  const lacking = results.undetected ? points.filter(isOpen) : [];
  if (lacking.length) {
    chart.dots(lacking, "#fff", size - 2);
    chart.linesBelow(["○ not detected on one side"], chart.left, chart.floor + 2, "start");
  }
  drawLabels(chart, hits, (row) => clip(results.name(row), 40));

  const describe = ({ row }) =>
    [results.name(row), clip(results.aside(row), 80), results.summary(row)].filter(Boolean).join("\n");
  chart.namePoints(points, describe, ({ row }) => choose(row));
  const ring = chart.add("circle", { r: 0, fill: "none", stroke: "#1c1c1c", "stroke-width": 1.5, class: "chosen" });
  return (row, named) => {
    const point = points.find((own) => own.row === row);
    filled(ring, point ? { cx: point.x, cy: point.y, r: 7 } : { r: 0 }, []);
    chart.showTip(named && point, point && describe(point));
  };
}

// Averaged or declared q-values need not follow the p-values, and then no line parts the hits.
function drawThreshold(chart, hits, others) {
  if (!hits.length || !others.length) return;
  const [weakest, strongest] = [extent(hits.map(({ y }) => y))[1], extent(others.map(({ y }) => y))[0]];
  const y = (weakest + strongest) / 2;
  if (weakest < strongest) chart.paths([[[chart.left, y], [chart.right, y]]], "#8a8a8a", { "stroke-dasharray": "4 3" });
}

// Each label takes the first free place beside its point, or is left out.
function drawLabels(chart, hits, nameOf) {
  const taken = hits.map(({ x, y }) => [x - 3, y - 3, x + 3, y + 3]);
  const isFree = ([left, top, right, bottom]) =>
    left >= chart.left && right <= chart.width && top >= 0 && bottom <= chart.bottom &&
    taken.every((box) => right < box[0] || left > box[2] || bottom < box[1] || top > box[3]);
  for (const { row, x, y } of hits.slice(0, 3 * MOST_LABELS)) {
    if (taken.length === hits.length + MOST_LABELS) break;
    const width = textWidth(nameOf(row));
    const sides = x > chart.width / 2 ? [1, -1] : [-1, 1];
    const places = [0, -14, 14, -28, 28].flatMap((rise) => sides.map((side) => [side, rise, 8 + Math.abs(rise) / 2]));
    const boxOf = ([side, rise, gap]) => {
      const left = side > 0 ? x + gap : x - gap - width;
      return [left, y + rise - 6, left + width, y + rise + 6];
    };
    const place = places.find((own) => isFree(boxOf(own)));
    if (!place) continue;
    const [side, rise, gap] = place;
    taken.push(boxOf(place));
    if (rise) chart.paths([[[x, y], [x + side * (gap - 2), y + rise]]], "#8a8a8a", { "stroke-width": 0.6 });
    chart.text(nameOf(row), boxOf(place)[0], y + rise + 4, "start", { class: "label" });
  }
}
