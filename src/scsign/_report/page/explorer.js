// Ties an analysis's volcano plot, table and samples to one chosen contrast and row.

const MOST_OTHERS = 2;
const PRINTED = { rows: 50, contrasts: 12 };
const STEPS = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1, Home: -Infinity, End: Infinity };

class Explorer {
  constructor(section, results) {
    this.find = (selector) => section.querySelector(selector);
    this.results = results;
    this.listing = new Listing(this.find(".listing"), results, (row) => this.chooseInTable(row));
    this.find(".back").onclick = () => this.find("[aria-current] button, .listing .scroller:not(:has([aria-current]))").focus();
    this.menu = this.find("select");
    this.menu.append(
      ...results.contrasts.map(({ name, hits }) => html("option", {}, `${clip(name, 100)} (${count(hits)} ${hits === 1 ? "hit" : "hits"})`)),
    );
    this.menu.onchange = () => this.show(this.menu.selectedIndex);
    const volcano = this.find(".volcano .chart");
    volcano.onkeydown = (event) => this.step(event);
    volcano.onblur = () => this.mark(this.row, false);
    this.show(Math.max(results.contrasts.findIndex(({ hits }) => hits), 0));

    let width = volcano.clientWidth;
    new ResizeObserver(() => {
      if (volcano.clientWidth === width) return;
      width = volcano.clientWidth;
      requestAnimationFrame(() => this.draw());
    }).observe(volcano);
    addEventListener("beforeprint", () => this.prepareForPaper());
    addEventListener("afterprint", () => this.returnToScreen());
  }

  show(contrast) {
    this.contrast = this.menu.selectedIndex = this.listing.contrast = contrast;
    this.row = this.results.rowsOf(contrast)[0];
    this.listing.rebuild();
    this.draw();
  }

  choose(row, { reveal = false, named = false } = {}) {
    this.row = row;
    if (this.results.contrastOf[row] !== this.contrast) {
      this.contrast = this.menu.selectedIndex = this.listing.contrast = this.results.contrastOf[row];
      this.draw();
    }
    this.mark(row, named);
    this.listing.mark(row);
    this.drawFeature();
    if (reveal) this.find(".feature").scrollIntoView({ block: "nearest" });
  }

  // In a narrow window the feature's plot is far from the table, so the focus goes along, to a way back.
  chooseInTable(row) {
    this.choose(row, { reveal: true });
    this.find(".back").focus({ preventScroll: true });
  }

  step(event) {
    if (!Object.hasOwn(STEPS, event.key) || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    const rows = this.results.rowsOf(this.contrast).filter((row) => this.results.isTested(row));
    const at = Math.min(Math.max(rows.indexOf(this.row) + STEPS[event.key], 0), rows.length - 1);
    if (rows.length) this.choose(rows[at], { named: true });
  }

  get layout() {
    const { samples } = this.results;
    return samples.layouts[samples.layoutByContrast ? this.contrast : 0];
  }

  draw() {
    const { results, contrast } = this;
    this.find(".volcano figcaption").textContent = results.contrasts[contrast].name;
    this.mark = drawVolcano(this.find(".volcano .chart"), results, contrast, (row) => this.choose(row, { reveal: true, named: true }));
    this.choose(this.row);
    if (!results.samples?.depth) return;
    const host = this.find(".depth .chart");
    const options = { quantity: "total of the sample", logarithmic: true };
    if (this.layout) drawSamples(host, results.samples, this.layout, results.samples.depth, options);
    else host.replaceChildren();
  }

  drawFeature() {
    const { results, row } = this;
    const [words, host, note, elsewhere] = this.find(".feature").children;
    if (row === undefined) return [words, host, elsewhere].forEach((part) => part.replaceChildren());
    const feature = results.featureOf[row];
    const verdict = (own) =>
      (results.contrasts.length > 1 ? `${results.contrasts[results.contrastOf[own]].name}: ` : "") + results.summary(own);
    const details = [results.aside(row), results.lineage(row).join(" › ")].filter(Boolean);
    words.replaceChildren(
      html("h4", { class: "name" }, results.heading(row)),
      ...details.map((own) => html("p", { class: "note name" }, own)),
      html("p", { class: "verdict" }, verdict(row)),
    );
    const others = results.rows.filter((own) => results.featureOf[own] === feature && own !== row);
    elsewhere.replaceChildren(...others.slice(0, MOST_OTHERS).map((own) => html("li", {}, verdict(own))));
    if (others.length > MOST_OTHERS) elsewhere.append(html("li", {}, `${count(others.length - MOST_OTHERS)} further comparisons`));

    const { samples } = results;
    if (!samples) return;
    const counts = featureValues(samples, feature);
    if (!counts || !this.layout) {
      host.replaceChildren();
      note.textContent = "To stay small, this page has the samples of only the strongest results.";
      return;
    }
    const values = counts.map((value, at) => value / samples.divisors[at]);
    const asRead = (at) => (counts[at] && samples.divisors[at] !== 1 ? `\n${number(counts[at], 6)} in the table` : "");
    drawSamples(host, samples, this.layout, values, { ...samples, note: asRead });
    const marks = this.layout.x.levels ? "Boxes show the median and quartiles" : "Lines join running means";
    note.textContent = `${marks}. The values are not adjusted for covariates${samples.undetected ? "" : " or depth"}.`;
    if (samples.undetected && values.includes(0)) note.append(' Those in the band "n.d." were not detected.');
    if (samples.lacksFrame) note.append(" They are shares, while the test compares with the features that did not change.");
    const shareChange = results.columns.mean_share_group[row] - results.columns.mean_share_reference[row];
    if (samples.lacksFrame && !this.layout.joined && results.side(row) * shareChange < 0) {
      words.append(html("p", { class: "doubts" }, "Its mean share of the library moved the other way. The result is relative to the unchanged features."));
    }
  }

  // Paper has no menu and no next page, so it gets the hits at once, and those of the other contrasts.
  prepareForPaper() {
    const { results, listing } = this;
    listing.pageSize = Math.min(Math.max(listing.nHits, PAGE), PRINTED.rows);
    listing.turnTo(listing.start);
    const others = [...results.contrasts.keys()].filter((own) => own !== this.contrast && results.contrasts[own].hits);
    const parts = others.slice(0, PRINTED.contrasts).flatMap((contrast) => {
      const [host, { name, hits }] = [html("div", { class: "chart" }), results.contrasts[contrast]];
      const rows = results.rowsOf(contrast).filter((row) => results.side(row)).slice(0, PRINTED.rows);
      const columns = tableColumns(results, contrast);
      drawVolcano(host, results, contrast, null, 700);
      return [
        html("figure", {}, html("figcaption", {}, name), host),
        html("table", { class: "results" }, tableHead(columns), tableBody(columns, rows)),
        html("p", { class: "note" }, `Hits 1 to ${rows.length} of ${count(hits)}`),
      ];
    });
    this.find(".other-contrasts").replaceChildren(...parts);
  }

  returnToScreen() {
    this.listing.pageSize = PAGE;
    this.listing.turnTo(this.listing.start);
    this.find(".other-contrasts").replaceChildren();
  }
}

addEventListener("beforeprint", () => document.querySelectorAll("details").forEach((own) => (own.open = true)));

for (const section of document.querySelectorAll(".analysis")) {
  const results = new Results(await unpack(section.querySelector("script").textContent));
  section.removeAttribute("aria-busy");
  new Explorer(section, results);
}
