// Works out figures, and writes them. One that is not known is undefined or NaN.

const numberFormats = [0, 1, 2].map(
  (digits) => new Intl.NumberFormat("en", { minimumFractionDigits: digits, maximumFractionDigits: digits }),
);

function figure(value, digits = 0, unit = "") {
  return Number.isFinite(value) ? numberFormats[digits].format(value) + unit : "–";
}

function percent(share, digits = 0) {
  return figure(100 * share, digits, "%");
}

function times(ratio) {
  return figure(ratio, 2, "×");
}

function duration(us) {
  return us < 1000 ? figure(us, 1, " µs") : figure(us / 1000, 2, " ms");
}

function plural(count, noun) {
  return `${figure(count)} ${noun}${count === 1 ? "" : "s"}`;
}

function sum(items, valueOf) {
  return items.reduce((total, item) => total + valueOf(item), 0);
}

function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

function distinct(items) {
  return [...new Set(items)];
}

function problemsOf(layers) {
  return distinct(layers.map((layer) => layer.problem));
}

function nameOf(problem) {
  return distinct(problem.layers.map((layer) => layer.name || problem.kernel)).join(", ");
}

function titleOf(problem) {
  return `#${problem.number} ${nameOf(problem)} ${problem.values.join(" ")}`;
}
