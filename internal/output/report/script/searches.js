// Whether each search ran to its end, how it got there, and which parameters mattered.

// The least finished come first.
const searchStates = {
  error: { label: "stopped by an error" },
  waiting: { label: "not begun", advice: "Run the tune again." },
  failing: { label: "every config failed", advice: "See what failed, below." },
  interrupted: { label: "interrupted", advice: "The same command resumes it, unless it is still running." },
  time: { label: "out of time", advice: "Tune again, or give it a longer --time." },
  trials: { label: "out of trials", advice: "Raise --trials, or leave it out." },
  restricted: { label: "restricted", advice: "Tune without the --set, to search the rest." },
  unknown: { label: "not recorded", advice: "A param map does not say how a search ended, nor does an older store." },
  converged: { label: "stopped improving", advice: "Finished.", finished: true },
  exhausted: { label: "no config left", advice: "Finished.", finished: true },
};

function showSearches(problems, filter) {
  const byState = Map.groupBy(problems, (problem) => problem.search);
  const states = Object.keys(searchStates).filter((state) => byState.has(state));
  const finished = problems.filter((problem) => searchStates[problem.search].finished).length;
  const stale = problems.filter((problem) => problem.marks.includes("stale")).length;
  const summary = card(
    `${figure(finished)} of ${plural(problems.length, "problem")} known to be finished`,
    stale > 0 && paragraph(link(`${filter} stale`.trim(), plural(stale, "stale winner")), ": the kernel has changed since. Tune again."),
    table(
      [
        { heading: "the search", cell: (state) => link(`${filter} search=${state}`.trim(), stateLabel(state, byState.get(state))) },
        { heading: "problems", class: "number", cell: (state) => figure(byState.get(state).length) },
        { heading: "what next", cell: (state) => searchStates[state].advice ?? errorsOf(byState.get(state)) },
      ],
      states,
    ),
  );
  const leastFinishedFirst = states.flatMap((state) => byState.get(state));
  return [summary, html("div", { class: "pair" }, convergenceCard(leastFinishedFirst), influenceCards(problems))];
}

// errorsOf quotes each error once, with the kernels or layers that it stopped.
function errorsOf(problems) {
  return [...Map.groupBy(problems, (problem) => problem.error)].map(([error, stopped]) => {
    const names = distinct(stopped.map((problem) => problem.layers[0].name)).join(", ");
    return html("div", {}, link(filterFor(stopped), names), `: ${error}`);
  });
}

function stateLabel(state, problems) {
  const label = searchStates[state].label;
  return state === "restricted" ? `${label} to ${distinct(problems.map((problem) => problem.within)).join("; ")}` : label;
}

function convergenceCard(problems) {
  const searched = problems.filter((problem) => problem.curve);
  if (searched.length === 0) return null;
  const series = searched.slice(0, palette.length).map(curveOf);
  const points = series.flatMap((s) => s.points);
  const xAxis = logAxis([1, ...points.map((p) => p.x)], "trials");
  const yAxis = linearAxis([90, ...points.map((p) => p.y)], "share of the best speed found", "%");
  return card(
    "Convergence",
    paragraph("Each line ends at the best that its search found. Only a long flat end suggests that nothing better is left."),
    chart(xAxis, yAxis, series),
    drawnNote(series.length, searched.length, "problem"),
  );
}

function curveOf(problem) {
  const [lastGain, bestUs] = problem.curve.at(-1);
  const points = [];
  for (const [trial, us] of problem.curve) {
    if (points.length > 0) points.push({ x: trial, y: points.at(-1).y }); // a step, not a slope
    points.push({ x: trial, y: (100 * bestUs) / us });
  }
  const label = `${titleOf(problem)}: ${stateLabel(problem.search, [problem])} after ${plural(problem.trials, "trial")}`;
  points.push({ x: problem.trials, y: 100, title: `${label}; the last gain was at trial ${lastGain}`, filter: filterFor([problem]) });
  return { label, joined: true, points };
}

function influenceCards(problems) {
  const byKernel = Map.groupBy(problems.filter((problem) => problem.influence), (problem) => problem.kernel);
  return [...byKernel].map(([kernel, judged]) => {
    const sums = new Map();
    for (const [name, share] of judged.flatMap((problem) => Object.entries(problem.influence))) {
      sums.set(name, (sums.get(name) ?? 0) + share);
    }
    // The adjustment for chance can take a share below zero.
    const rows = [...sums].map(([name, total]) => ({ name, share: Math.max(total / judged.length, 0) }));
    rows.sort((a, b) => b.share - a.share);
    return card(
      `Which parameters of ${kernel} mattered`,
      paragraph(`How much of the ranking of the configs tried each explains by itself, from ${plural(judged.length, "problem")}.`),
      table(
        [
          { heading: "parameter", class: "name", cell: (row) => row.name },
          { heading: "explains", class: "number", cell: (row) => percent(row.share) },
          { heading: "", cell: (row) => bar(row.share) },
        ],
        rows,
      ),
    );
  });
}
