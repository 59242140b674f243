// Draws the page for its filter. The filter is kept in the address, so Back and a shared link both restore it.

const filterBox = document.getElementById("filter");
const allLayers = [];

function start() {
  data.totals.forEach((total, i) => (total.number = i + 1));
  data.problems.forEach((problem, i) => {
    problem.number = i + 1;
    for (const layer of problem.layers) {
      Object.assign(layer, { problem, total: data.totals[layer.total] });
      describeForFilter(layer);
      allLayers.push(layer);
    }
  });
  filterBox.addEventListener("input", () => {
    keepingPlace(draw);
    history.replaceState(null, "", addressOf(filterBox.value));
  });
  linkSections();
  addEventListener("popstate", drawFromAddress);
  drawFromAddress();
}

function addressOf(filter) {
  return `#${new URLSearchParams({ filter })}`;
}

function drawFromAddress() {
  filterBox.value = new URLSearchParams(location.hash.slice(1)).get("filter") ?? "";
  keepingPlace(draw);
}

function goTo(filter) {
  history.pushState(null, "", addressOf(filter));
  drawFromAddress();
}

function place(id, content) {
  document.getElementById(id).replaceChildren(...[content].flat().filter(Boolean));
}

function draw() {
  const filter = filterBox.value.trim();
  const layers = matching(allLayers, filter);
  const problems = problemsOf(layers);
  const all = plural(data.problems.length, "problem");
  const trials = plural(sum(problems, (problem) => problem.trials), "trial");
  place("shown", `${filter ? `${figure(problems.length)} of ${all}` : all} · ${trials}`);
  document.getElementById("nothing").hidden = problems.length > 0;
  document.querySelector("main").hidden = problems.length === 0;

  tableState.showsAll = false;
  place("totals", showTotals(totalsOf(layers)));
  place("room", showRoom(layers));
  place("searches", showSearches(problems, filter));
  place("failures", showFailures(problems));
  place("problems", showProblems(problems));
}
