// What failed, and why.

function showFailures(problems) {
  const trials = sum(problems, (problem) => problem.trials);
  if (trials === 0) return paragraph("No trials are stored.");
  const rows = data.causes
    .map((cause, i) => {
      const struck = problems.filter((problem) => problem.failures?.[i]);
      return { cause, struck, count: sum(struck, (problem) => problem.failures[i]) };
    })
    .filter((row) => row.count > 0)
    .sort((a, b) => b.count - a.count);
  if (rows.length === 0) return paragraph(`No trial failed, of ${figure(trials)}.`);
  const message = ({ cause }) => html("details", {}, html("summary", {}, cause.message), html("pre", {}, cause.example));
  return card(
    `${figure(sum(rows, (row) => row.count))} of ${plural(trials, "trial")} failed`,
    table(
      [
        { heading: "cause", cell: (row) => row.cause.kind },
        { heading: "trials", class: "number", cell: (row) => figure(row.count) },
        { heading: "problems", class: "number", cell: (row) => link(filterFor(row.struck), figure(row.struck.length)) },
        { heading: "message, and the report's first example", cell: message },
      ],
      rows,
    ),
  );
}
