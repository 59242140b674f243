// The table of every problem that matches the filter.

const rowsAtFirst = 200; // so that typing a filter stays quick
const tableState = { column: null, descending: false, showsAll: false };
const naturalOrder = new Intl.Collator("en", { numeric: true });

function problemColumns() {
  const text = (heading, style, value) => ({ heading, class: style, value, cell: value });
  const number = (heading, value, write) => ({ heading, class: "number", value, cell: (problem) => write(value(problem)) });
  const varies = (field) => data.problems.some((problem) => problem[field] !== data.problems[0][field]);
  const marked = (problem) => [nameOf(problem), problem.marks.map((mark) => html("mark", {}, mark))];
  return [
    number("#", (problem) => problem.number, String),
    varies("card") && text("GPU", "values", (problem) => data.cards[problem.card]),
    varies("kernel") && text("kernel", "kernel", (problem) => problem.kernel),
    text("model", "model", (problem) => distinct(problem.layers.map((layer) => layer.total.model)).join(", ")),
    { ...text("name", "name", nameOf), cell: marked },
    text("problem", "values", (problem) => problem.values.join(" ")),
    number("µs", (problem) => problem.us, (us) => figure(us, 2)),
    number("noise", (problem) => problem.noise, (noise) => percent(noise, 1)),
    number("over cuBLAS", (problem) => problem.cublasUs / problem.us, times),
    number("over default", (problem) => problem.defaultUs / problem.us, times),
    number("of roof", (problem) => problem.ofRoof, percent),
    number("trials", (problem) => problem.trials, figure),
    text("search", undefined, (problem) => searchStates[problem.search].label),
    { ...text("config", "config", (problem) => problem.config.join(" ")), cell: configCell },
  ].filter(Boolean);
}

// configCell has a button that copies the config, in the form that --config takes.
function configCell(problem) {
  const config = html("span", {}, problem.config.join(" "));
  const copy = (event) => {
    getSelection().selectAllChildren(config);
    // The newer clipboard API is absent from a page that is served over plain HTTP.
    if (document.execCommand("copy")) event.target.textContent = "copied";
  };
  return problem.config.length > 0 && [html("button", { class: "link", onclick: copy }, "copy"), config];
}

// sorted puts unknown figures last, whichever the direction.
function sorted(problems, column) {
  const keyed = problems.map((problem) => ({ problem, key: column.value(problem) }));
  const isKnown = ({ key }) => typeof key === "string" || Number.isFinite(key);
  const compare = (a, b) => (typeof a.key === "string" ? naturalOrder.compare(a.key, b.key) : a.key - b.key);
  const known = keyed.filter(isKnown).sort(tableState.descending ? (a, b) => compare(b, a) : compare);
  return [...known, ...keyed.filter((item) => !isKnown(item))].map((item) => item.problem);
}

function showProblems(problems) {
  const change = (changes) => {
    Object.assign(tableState, changes);
    place("problems", showProblems(problems));
  };
  const columns = problemColumns();
  const sortedBy = columns.find((column) => column.heading === tableState.column);
  const withButton = (column) => {
    const sort = () => change({ column: column.heading, descending: column === sortedBy && !tableState.descending });
    const direction = tableState.descending ? "descending" : "ascending";
    return { ...column, heading: html("button", { onclick: sort }, column.heading), sorted: column === sortedBy ? direction : undefined };
  };
  const ordered = sortedBy ? sorted(problems, sortedBy) : problems;
  const rows = tableState.showsAll ? ordered : ordered.slice(0, rowsAtFirst);
  const showAll = html("button", { class: "link", onclick: () => change({ showsAll: true }) }, `Show all ${figure(problems.length)}`);
  return card(null, table(columns.map(withButton), rows), rows.length < problems.length && paragraph(`The first ${rows.length}. `, showAll));
}
