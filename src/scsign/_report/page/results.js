// One analysis's results. A row is a feature in a contrast, and rows are numbered from the strongest.

const searchable = (text) => text.toLowerCase().replaceAll("_", " ");

class Results {
  constructor(content) {
    Object.assign(this, content);
    this.rows = Array.from(this.featureOf.keys());
    [this.size, this.low, this.high] = this.effect.map((name) => this.columns[name]);
  }

  rowsOf(contrast) {
    return this.rows.filter((row) => this.contrastOf[row] === contrast);
  }

  id(row) {
    return this.features.ids[this.featureOf[row]];
  }

  // An OTU is named with its taxon, and a lineage or a sequence more shortly.
  name(row) {
    return this.features.names[this.featureOf[row]] ?? this.id(row);
  }

  hasOwnName(row) {
    const words = (text) => text.replace(/[\s_]+/g, " ").trim();
    return words(this.name(row)) !== words(this.id(row));
  }

  // Where there is room, an id that is readable stays just as it was written.
  heading(row) {
    return this.hasOwnName(row) ? this.name(row) : this.id(row);
  }

  lineage(row) {
    const ranks = this.features.described.slice(0, this.features.nRanks);
    return ranks.map(([, names]) => names[this.featureOf[row]]).filter(Boolean);
  }

  // The id, if the name leaves it unsaid.
  aside(row) {
    return this.hasOwnName(row) && !this.name(row).endsWith(`(${this.id(row)})`) ? this.id(row) : "";
  }

  isTested(row) {
    return this.columns.status[row] === "tested";
  }

  // 1 for a hit that is higher, or that has no direction; -1 for one that is lower; 0 for all else.
  side(row) {
    if (this.columns.significant[row] !== "True") return 0;
    return this.columns.estimate[row] < 0 && this.contrasts[this.contrastOf[row]].directions.length > 1 ? -1 : 1;
  }

  verdict(row) {
    if (!this.isTested(row)) return `not tested: ${this.columns.status[row]}`;
    return this.side(row) ? this.contrasts[this.contrastOf[row]].directions[+(this.side(row) < 0)] : "no hit";
  }

  interval(row) {
    return Number.isNaN(this.low[row]) ? "" : `${number(this.low[row], 2)} to ${number(this.high[row], 2)}`;
  }

  summary(row) {
    if (!this.isTested(row)) return this.verdict(row);
    const { qvalue, statistic } = this.columns;
    const evidence = this.hasPvalues ? `q = ${number(qvalue[row], 2)}` : `W = ${count(statistic[row])}`;
    const interval = this.interval(row) && ` (${this.interval(row)})`;
    return `${this.verdict(row)}; ${this.contrasts[this.contrastOf[row]].axis}: ${number(this.size[row])}${interval}; ${evidence}`;
  }

  // A test of rows for all the words of a query, in the feature's names and taxa and, if asked, in the contrast.
  matcher(query, inContrasts) {
    const { ids, names, described } = this.features;
    this.texts ??= ids.map((id, at) => searchable([id, names[at], ...described.map(([, own]) => own[at])].join("\n")));
    const contrasts = this.contrasts.map(({ name }) => (inContrasts ? searchable(name) : ""));
    const words = searchable(query).split(/\s+/).filter(Boolean);
    return (row) =>
      words.every((word) => this.texts[this.featureOf[row]].includes(word) || contrasts[this.contrastOf[row]].includes(word));
  }
}
