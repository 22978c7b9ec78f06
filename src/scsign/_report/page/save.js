// The listed rows as a CSV file, with the columns of get.results, and one for each rank.

// As in the command's table, an apostrophe keeps a spreadsheet from running a name as a formula.
function csvCell(value) {
  if (typeof value === "number") return Number.isNaN(value) ? "" : String(value).replace("Infinity", "inf");
  const runs = /^(\s*[=+\-@]|[\t\r])/.test(value) && !/^[+-]?\d+(\.\d+)?$/.test(value);
  return value && `"${runs ? "'" : ""}${value.replaceAll('"', '""')}"`;
}

function saveTable(results, rows) {
  const columns = [
    ["feature", (row) => results.id(row)],
    ...Object.entries(results.columns).map(([name, values]) => [name, (row) => values[row]]),
    ...results.features.described.map(([name, values]) => [name, (row) => values[results.featureOf[row]]]),
  ];
  const lines = [columns.map(([name]) => name), ...rows.map((row) => columns.map(([, valueOf]) => valueOf(row)))];
  // Without the byte order mark, Excel does not take the file for UTF-8.
  const file = new Blob(["\ufeff", ...lines.map((line) => `${line.map(csvCell).join(",")}\r\n`)], { type: "text/csv" });
  const name = results.fileName.replace(/[^\p{L}\p{N}-]+/gu, "_");
  const link = html("a", { href: URL.createObjectURL(file), download: `${name}.csv` });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
