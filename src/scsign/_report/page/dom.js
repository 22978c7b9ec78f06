// Elements and the spelling of numbers. Children are nodes or text, never markup, so a name stays as it was written.

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== null) element.setAttribute(name, value);
  }
  element.append(...children.flat().filter((child) => child !== null));
  return element;
}

const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);

const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const count = (value) => value.toLocaleString("en");

function number(value, digits = 3) {
  if (Number.isNaN(value)) return "";
  const size = Math.abs(value);
  const text =
    size === Infinity ? "∞"
    : size !== 0 && (size < 1e-3 || size >= 1e7) ? size.toExponential(digits - 1).replace(/\.0*e/, "e").replace("+", "")
    : size.toLocaleString("en", size >= 1000 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits });
  return (value < 0 ? "−" : "") + text;
}

const percent = (share) => (Number.isNaN(share) ? "" : `${Math.round(100 * share)}%`);

// Without the words in its middle. Only a word that cannot fit is cut.
function clip(text, width) {
  const letters = [...text];
  if (letters.length <= width) return text;
  const words = text.match(/[ _/|;:,-]*[^ _/|;:,-]+/gu) ?? [];
  const [head, tail] = [words.slice(0, -1), words.length > 1 && words.at(-1).length < width / 2 ? words.at(-1) : ""];
  while (head.length && head.join("").length + tail.length >= width) head.pop();
  if (head.length) return `${head.join("")}…${tail}`;
  const kept = Math.floor(width / 3);
  return `${letters.slice(0, width - kept - 1).join("")}…${letters.slice(-kept).join("")}`;
}
