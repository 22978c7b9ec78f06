// One value a sample, by group, over visits or along a number.

const GOLDEN = (Math.sqrt(5) - 1) / 2;
const BAND = 24;
const shade = (code) => PALETTE[code % PALETTE.length];

// What the table holds for a feature, or null if the page had no room for it.
function featureValues(samples, feature) {
  const { starts, steps, values } = samples;
  if (feature + 1 >= starts.length) return null;
  let position = 0;
  samples.positions ??= steps.map((step) => (position += step));
  const own = new Float64Array(samples.names.length);
  for (let at = starts[feature]; at < starts[feature + 1]; at++) own[samples.positions[at]] = values[at];
  return own;
}

// `note` adds to the tip of a sample.
function drawSamples(host, samples, layout, values, { quantity, logarithmic, undetected, note = () => "" }) {
  const along = layout.x;
  const placed = (at) => (along.levels ? along.values[at] >= 0 : !Number.isNaN(along.values[at]));
  const shown = Array.from(values.keys()).filter((at) => placed(at) && (samples.missingIsLowest || !Number.isNaN(values[at])));
  const chart = new Chart(host, 270);
  const y = valueAxis(chart, shown.map((at) => values[at]), quantity, logarithmic, undetected ? "n.d." : "0");
  const points = shown.map((at) => ({
    at,
    value: values[at],
    place: along.values[at],
    code: layout.colour?.values[at] ?? (along.levels ? along.values[at] : 0),
    y: y(values[at]),
  }));
  const summarize = (along.levels ? placeByLevel : placeAlongNumber)(chart, points, layout, y);

  if (samples.subjects) drawSubjects(chart, points, samples.subjects);
  for (const [code, own] of grouped(points, ({ code }) => code)) {
    chart.dots(own, shade(code), points.length > 500 ? 3.5 : 5.5, 0.6);
  }
  summarize();
  chart.namePoints(points, ({ at, value }) => `${samples.names[at]}\n${undetected && !value ? "not detected" : number(value) || "missing"}${note(at)}`);
  if (layout.colour) host.append(colourKey(layout.colour));
}

function grouped(points, keyOf) {
  const groups = new Map();
  for (const point of points) {
    if (!groups.has(keyOf(point))) groups.set(keyOf(point), []);
    groups.get(keyOf(point)).push(point);
  }
  return groups;
}

function quantile(sorted, share) {
  const at = share * (sorted.length - 1);
  return sorted[Math.floor(at)] + (at % 1) * (sorted[Math.ceil(at)] - sorted[Math.floor(at)]);
}

// Zeros on a log axis, and missing values that rank lowest, each get a band of their own.
function valueAxis(chart, values, quantity, logarithmic, zero) {
  const [least, most] = extent(values.filter((value) => value > 0));
  const logged = logarithmic && most > 0 && (values.includes(0) || most > 10 * least);
  const bandOf = (value) => (Number.isNaN(value) ? "missing" : logged && value === 0 ? zero : null);
  const bands = ["missing", zero].filter((name) => values.some((value) => bandOf(value) === name));
  const middleOf = (band) => chart.bottom - bands.indexOf(band) * (BAND + 4) - BAND / 2;
  const range = [chart.bottom - bands.length * (BAND + 4), chart.top];
  const scale = logged ? logScale(least, most, range) : linearScale(padded(extent(values)), range, 6);
  for (const band of bands) {
    chart.add("rect", { x: chart.left, y: middleOf(band) - BAND / 2, width: chart.right - chart.left, height: BAND, fill: "#f0f0f0" });
  }
  chart.yAxis([...scale.ticks, ...bands.map((band) => [middleOf(band), band])], quantity);
  return (value) => (bandOf(value) ? middleOf(bandOf(value)) : Math.min(scale(value), range[0]));
}

function logScale(least, most, range) {
  const low = Math.floor(Math.log10(least));
  const high = Math.max(Math.log10(most), low + 1);
  const linear = linearScale(padded([low, high]), range, 2);
  const scale = (value) => linear(Math.log10(value));
  const step = Math.ceil((high - low) / 7);
  const powers = Array.from({ length: Math.floor((high - low) / step) + 1 }, (_, at) => low + at * step);
  scale.ticks = powers.map((power) => [linear(power), number(10 ** power, 1)]);
  return scale;
}

// Gives the points their x, and returns a function that draws the boxes over them.
function placeByLevel(chart, points, { x: { name, levels }, colour, joined }, y) {
  const room = (chart.right - chart.left) / levels.length;
  const lanes = colour ? colour.levels.length : 1;
  const width = Math.min((0.8 * room) / lanes, 90);
  const centreOf = ({ place, code }) => chart.left + (place + 0.5) * room + (colour ? code - (lanes - 1) / 2 : 0) * width;
  const boxes = [...grouped(points, centreOf)].sort(([a], [b]) => a - b).map(([x, own]) => {
    own.sort((a, b) => a.y - b.y);
    // Steps of the golden ratio spread neighbouring values evenly, with no random draw.
    own.forEach((point, at) => (point.x = x + 0.7 * width * (((0.5 + GOLDEN * at) % 1) - 0.5)));
    const [top, middle, bottom] = [0.25, 0.5, 0.75].map((share) => y(quantile(own.map(({ value }) => value), share)));
    return { x, code: own[0].code, top, middle, bottom };
  });
  const sizes = grouped(points, ({ place }) => place);
  levelTicks(chart, levels, levels.map((_, place) => sizes.get(place)?.length ?? 0), room);
  chart.xAxis([], clip(name, 80));

  return () => {
    for (const { x, top, middle, bottom } of boxes) {
      const [left, right] = [x - 0.44 * width, x + 0.44 * width];
      chart.paths([[[left, top], [right, top], [right, bottom], [left, bottom], [left, top]]], "#404040");
      chart.paths([[[left, middle], [right, middle]]], "#1c1c1c", { "stroke-width": 2.5, class: "median" });
    }
    for (const [code, own] of joined ? grouped(boxes, ({ code }) => code) : []) {
      chart.paths([own.map(({ x, middle }) => [x, middle])], shade(code), { "stroke-width": 2.5 });
    }
  };
}

function levelTicks(chart, levels, sizes, room) {
  const blocks = levels.map((level, place) => [...wrap(clip(level, 60), room - 6), `n = ${count(sizes[place])}`]);
  const fits = blocks.flat().every((line) => textWidth(line) <= room - 4);
  levels.forEach((level, place) => {
    const x = chart.left + (place + 0.5) * room;
    if (fits) return chart.linesBelow(blocks[place], x, chart.bottom + 2);
    const [label, size] = [`${clip(level, 32)} (${count(sizes[place])})`, Math.min(12, room)];
    chart.text(label, 0, 0, "end", { transform: `translate(${x + size / 3} ${chart.bottom + 6}) rotate(-90) scale(${size / 12})` });
    chart.reachDownTo(chart.bottom + 6 + (textWidth(label) * size) / 12);
  });
}

// The same with running means, since the median of a rare feature is zero throughout.
function placeAlongNumber(chart, points, { x: { name }, colour }, y) {
  const x = linearScale(padded(extent(points.map(({ place }) => place))), [chart.left, chart.right], chart.width / 90);
  for (const point of points) point.x = x(point.place);
  chart.xAxis(x.ticks, clip(name, 80));
  const mean = (own, field) => own.reduce((sum, point) => sum + point[field], 0) / own.length;

  return () => {
    for (const [code, own] of grouped(points.filter(({ value }) => !Number.isNaN(value)), ({ code }) => code)) {
      const nBins = Math.min(Math.max(Math.floor(own.length / 12), 2), 8);
      const bins = new Map();
      own.sort((a, b) => a.x - b.x).forEach(({ x }, at) => bins.has(x) || bins.set(x, Math.floor((at * nBins) / own.length)));
      const line = [...grouped(own, ({ x }) => bins.get(x)).values()].map((bin) => [mean(bin, "x"), y(mean(bin, "value"))]);
      chart.paths([line], colour ? shade(code) : "#404040", { "stroke-width": 2.5 });
    }
  };
}

function drawSubjects(chart, points, subjects) {
  const paths = [...grouped(points, ({ at }) => subjects[at]).values()]
    .filter((own) => new Set(own.map(({ place, code }) => `${place} ${code}`)).size > 1)
    .map((own) => own.sort((a, b) => a.x - b.x).map(({ x, y }) => [x, y]));
  chart.paths(paths, MUTED, { "stroke-width": 0.6, opacity: 0.6, class: "subjects" });
}

function colourKey({ name, levels }) {
  const entries = levels.map((level, code) => {
    const dot = html("span", {}, "● ");
    dot.style.color = shade(code);
    return html("span", {}, dot, level);
  });
  return html("div", { class: "legend" }, `${name}:`, entries);
}
