// A recorded program's kernels, by their share of its time.

function programCard({ total, layers }) {
  const rows = [...Map.groupBy(layers, (layer) => layer.name)].map(([name, launches]) => kernelRow(name, launches));
  rows.sort((a, b) => b.ownUs - a.ownUs);
  const all = kernelRow("all of these", layers);
  const time = (us) => (us > 0 ? duration(us) : "–");
  const share = (row) => row.ownUs / layers[0].whole.defaultUs; // no filter changes it
  return card(
    `${total.model} on ${data.cards[total.card]}`,
    table(
      [
        { heading: "kernel", class: "name", cell: (row) => [link(row.filter, row.name), row.note && html("small", {}, row.note)] },
        { heading: "launches", class: "number", cell: (row) => figure(row.count) },
        { heading: "share", class: "number", cell: (row) => percent(row.ownUs > 0 ? share(row) : NaN, 1) },
        { heading: "", cell: (row) => row.ownUs > 0 && bar(share(row)) },
        { heading: "own configs", class: "number", cell: (row) => time(row.ownUs) },
        { heading: "tuned", class: "number", cell: (row) => time(row.us) },
        { heading: "gain", class: "number", cell: (row) => html("b", {}, times(row.ownUs / row.us)) },
      ],
      [...rows, all],
    ),
  );
}

// kernelRow adds up the launches whose winners have been timed beside the program's own config.
function kernelRow(name, layers) {
  const compared = layers.filter((layer) => layer.problem.defaultUs);
  const weigh = (field) => sum(compared, (layer) => layer.count * layer.problem[field]);
  return {
    name,
    filter: filterFor(problemsOf(layers)),
    count: sum(layers, (layer) => layer.count),
    ownUs: weigh("defaultUs"),
    us: weigh("us"),
    note: compared.length < layers.length && `${compared.length} of ${plural(layers.length, "problem")} tuned`,
  };
}
