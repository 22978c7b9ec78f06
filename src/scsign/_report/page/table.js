// The table of results: its columns, its order and its rows.

const PAGE = 15;
const collator = new Intl.Collator("en", { numeric: true });

// A column sorts by `key`. `descending` is the order of the first click. A `contrast` of null is all of them.
function tableColumns(results, contrast) {
  const { columns } = results;
  const [group, reference] = results.contrasts[contrast]?.sides ?? ["group", "reference"];
  const perUnit = results.contrasts.some(({ axis }) => axis !== results.quantity);
  const effect = results.contrasts[contrast]?.axis ?? results.quantity + (perUnit ? ", in the comparison's units" : "");
  const numeric = (title, values, format, extra = {}) =>
    values?.some((value) => !Number.isNaN(value))
      ? { title, key: (row) => values[row], cell: (row) => format(values[row]), class: "number optional", ...extra }
      : null;
  const contrastName = (row) => results.contrasts[results.contrastOf[row]].name;
  const first = { descending: true };
  return [
    { title: "Feature", key: (row) => results.name(row), cell: (row) => featureCell(results, row) },
    contrast === null ? { title: "Comparison", key: contrastName, cell: contrastName } : null,
    {
      title: "Result",
      key: (row) => (results.isTested(row) ? [1, 2, 0][results.side(row) + 1] : 3),
      cell: (row) => shortVerdict(results, row),
      tone: (row) => ["down", null, "up"][results.side(row) + 1],
    },
    numeric(effect, results.size, number, { ...first, id: "effect", class: "number" }),
    numeric("95% interval", results.low, String, { ...first, cell: (row) => results.interval(row) }),
    results.hasPvalues
      ? numeric("q", columns.qvalue, (value) => number(value, 2), { class: "number", tie: (row) => columns.pvalue[row] })
      : numeric("W", columns.statistic, number, { ...first, class: "number" }),
    columns.i2 ? null : numeric("p", columns.pvalue, (value) => number(value, 2)), // room for the cohorts' columns
    numeric(`Seen in ${clip(group, 30)}`, columns.prevalence_group, percent, { ...first, id: "group" }),
    numeric(`Seen in ${clip(reference, 30)}`, columns.prevalence_reference, percent, { ...first, id: "reference" }),
    numeric("Cohorts", columns.n_cohorts, number, first),
    numeric("I²", columns.i2, percent),
  ].filter(Boolean).map((column) => ({ id: column.title, ...column }));
}

function featureCell(results, row) {
  const aside = results.aside(row);
  const button = html("button", { type: "button", class: "name" }, results.heading(row));
  return [button, aside ? html("small", { title: aside }, aside) : null];
}

function shortVerdict(results, row) {
  if (!results.side(row)) return results.verdict(row);
  if (results.contrasts[results.contrastOf[row]].directions.length === 1) return "varies";
  return results.side(row) > 0 ? "▲ up" : "▼ down";
}

// Missing values go last in either direction, and ties keep the order of the evidence.
function sortedRows(rows, { key, tie = () => 0 }, descending) {
  const [keys, sign] = [rows.map(key), descending ? -1 : 1];
  const compare = typeof keys[0] === "string" ? collator.compare : (a, b) => (a > b) - (a < b);
  const lacks = (row) => Number.isNaN(keys[row]);
  return [...rows].sort((a, b) => lacks(a) - lacks(b) || sign * (compare(keys[a], keys[b]) || tie(a) - tie(b) || 0));
}

function tableHead(columns) {
  const cell = (column) => html("th", { scope: "col", class: column.class ?? null }, html("button", { type: "button" }, column.title));
  return html("thead", {}, html("tr", {}, columns.map(cell)));
}

function tableBody(columns, rows) {
  const cell = (column, row) => html("td", { class: column.class ?? column.tone?.(row) ?? null }, column.cell(row));
  return html("tbody", {}, rows.map((row) => html("tr", { "data-row": row }, columns.map((column) => cell(column, row)))));
}

// The table with its search, its order and its pages.
class Listing {
  constructor(host, results, choose) {
    const find = (selector) => host.querySelector(selector);
    Object.assign(this, { results, order: results.rows, contrast: 0, chosen: null, pageSize: PAGE, sorting: {} });
    [this.table, this.status, this.previous, this.next] = ["table", ".count", ".previous", ".next"].map(find);
    [this.search, this.hitsOnly, this.everywhere] = ["[type=search]", ".hits-only", ".everywhere"].map(find);
    this.search.oninput = this.hitsOnly.onchange = () => this.filter();
    this.everywhere.onchange = () => this.rebuild();
    this.previous.onclick = () => this.turnTo(this.start - PAGE);
    this.next.onclick = () => this.turnTo(this.start + PAGE);
    find(".save").onclick = () => saveTable(results, this.rows);
    this.table.onclick = ({ target }) => {
      const [heading, line] = [target.closest("th"), target.closest("tbody tr")];
      if (heading) this.sortBy(this.columns[heading.cellIndex]);
      if (line) choose(Number(line.dataset.row));
    };
    this.rebuild();
  }

  rebuild() {
    this.columns = tableColumns(this.results, this.everywhere.checked ? null : this.contrast);
    this.table.replaceChildren(tableHead(this.columns), html("tbody"));
    this.filter();
  }

  sortBy(column) {
    const descending = this.sorting.id === column.id ? !this.sorting.descending : Boolean(column.descending);
    this.sorting = { id: column.id, descending };
    this.order = sortedRows(this.results.rows, column, descending);
    this.filter();
  }

  filter() {
    const { results, contrast } = this;
    const [hitsOnly, everywhere] = [this.hitsOnly.checked, this.everywhere.checked];
    const matches = results.matcher(this.search.value, everywhere);
    this.rows = this.order.filter(
      (row) => (everywhere || results.contrastOf[row] === contrast) && (!hitsOnly || results.side(row)) && matches(row),
    );
    this.nHits = this.rows.filter((row) => results.side(row)).length;
    this.columns.forEach(({ id }, at) => {
      const direction = this.sorting.descending ? "descending" : "ascending";
      this.table.tHead.rows[0].cells[at].setAttribute("aria-sort", id === this.sorting.id ? direction : "none");
    });
    this.turnTo(0);
  }

  turnTo(start) {
    const total = this.rows.length;
    if (start < 0 || (start > 0 && start >= total)) return;
    const end = Math.min(start + this.pageSize, total);
    this.start = start;
    this.table.tBodies[0].replaceWith(tableBody(this.columns, this.rows.slice(start, end)));
    const query = this.search.value.trim();
    const rows = total ? `Rows ${count(start + 1)} to ${count(end)} of ${count(total)}` : "No rows";
    const hits = this.nHits ? `, with ${count(this.nHits)} ${this.nHits > 1 ? "hits" : "hit"} in all` : "";
    this.status.textContent = rows + (query && ` that match “${query}”`) + hits;
    // A button that is truly disabled would drop the keyboard's focus.
    this.previous.setAttribute("aria-disabled", start === 0);
    this.next.setAttribute("aria-disabled", end === total);
    this.mark(this.chosen);
  }

  mark(row) {
    this.chosen = row;
    for (const line of this.table.tBodies[0].rows) {
      if (Number(line.dataset.row) === row) line.setAttribute("aria-current", "true");
      else line.removeAttribute("aria-current");
    }
  }
}
