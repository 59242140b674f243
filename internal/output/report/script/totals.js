// How much faster is each model, at each batch size, and than what.

const baselines = [
  { name: "cuBLAS", field: "cublasUs" },
  { name: "the default config", field: "defaultUs" },
];
const mostTotals = 60;

// addUp returns a total's figures at each batch size. One that lacks a layer's time has none of its own.
function addUp(total, layers) {
  const winners = problemsOf(layers).filter((problem) => problem.us);
  const baseline = baselines.find(({ field }) => winners.length > 0 && winners.every((problem) => problem[field]));
  const byBatch = Map.groupBy(layers, (layer) => layer.batch);
  const layerCount = Math.max(...[...byBatch.values()].map((parts) => parts.length));
  const steps = new Map();
  for (const [batch, parts] of byBatch) {
    const timed = parts.filter((layer) => layer.problem.us).length;
    const weigh = (field) => (timed === layerCount ? sum(parts, (layer) => layer.count * layer.problem[field]) : NaN);
    const filter = `${filterFor(problemsOf(parts))} total=${total.number}`; // other models may share the problems
    steps.set(batch, { batch, parts, timed, filter, us: weigh("us"), speedUp: weigh(baseline?.field) / weigh("us") });
  }
  const label = total.layers > 1 && total.format ? total.format : `${total.model} ${total.format}`.trim();
  const figures = [...steps.values()].filter((step) => step.us && layerCount >= total.layers).length;
  return { total, layers, baseline, layerCount, steps, label, figures };
}

function totalsOf(layers) {
  const byTotal = Map.groupBy(layers, (layer) => layer.total);
  return data.totals.filter((total) => byTotal.has(total)).map((total) => addUp(total, byTotal.get(total)));
}

function showTotals(totals) {
  const { programs = [], models = [] } = Object.groupBy(totals, ({ total }) => (total.isProgram ? "programs" : "models"));
  const titleOf = ({ total }) => `${total.layers > 1 ? total.model : "Single layers"} on ${data.cards[total.card]}`;
  // On each card, the fullest tables come first, and in each table the fullest rows.
  const figuresIn = (rows) => sum(rows, (row) => row.figures);
  const tables = [...Map.groupBy(models, titleOf).values()].map((rows) => rows.toSorted((a, b) => b.figures - a.figures));
  const areSingle = (rows) => rows[0].total.layers <= 1;
  tables.sort((a, b) => a[0].total.card - b[0].total.card || areSingle(a) - areSingle(b) || figuresIn(b) - figuresIn(a));
  const shown = tables.flat().slice(0, mostTotals);
  const cards = [...Map.groupBy(shown, titleOf)].map(([title, rows]) =>
    card(title, html("div", { class: "beside" }, totalsTable(rows), speedUpChart(rows))),
  );
  return [
    paragraph("The speed-up and the time of a model's layers, each weighted by its count. Click a figure to see its problems."),
    ...programs.map(programCard),
    ...cards,
    shown.length < models.length && paragraph(`The first ${shown.length} of ${plural(models.length, "total")}. Filter to see the others.`),
  ];
}

function batchNameOf(rows) {
  return distinct(rows.map(({ total }) => total.batchName).filter(Boolean)).join(" or ");
}

function totalsTable(rows) {
  const batches = distinct(rows.flatMap((row) => [...row.steps.keys()])).sort((a, b) => a - b);
  const batchName = batchNameOf(rows);
  const batchColumn = (batch) => ({
    heading: batch ? `${batchName}=${batch}` : "any size",
    class: "number",
    cell: (row) => row.steps.has(batch) && stepCell(row, row.steps.get(batch)),
  });
  return table(
    [
      { heading: "", class: "name", cell: (row) => [row.label, html("small", {}, noteOn(row))] },
      ...batches.map(batchColumn),
    ],
    rows,
  );
}

function noteOn({ total, layerCount, baseline }) {
  const layers = layerCount < total.layers ? `${layerCount} of ${total.layers} layers` : plural(layerCount, "layer");
  return baseline ? `${layers}, over ${baseline.name}` : layers;
}

function stepCell(row, step) {
  if (step.timed < row.layerCount) {
    const isFiltered = step.timed < step.parts[0].whole.tuned;
    return link(step.filter, html("small", {}, `${step.timed} of ${row.layerCount} ${isFiltered ? "match" : "tuned"}`));
  }
  if (!step.speedUp) return link(step.filter, html("b", {}, duration(step.us)));
  return link(step.filter, html("b", {}, times(step.speedUp)), html("small", {}, duration(step.us)));
}

function speedUpChart(rows) {
  const toSeries = (row) => ({
    label: row.label,
    joined: true,
    points: [...row.steps.values()]
      .filter((step) => step.speedUp && step.batch)
      .sort((a, b) => a.batch - b.batch)
      .map(({ batch, speedUp, filter }) => {
        return { x: batch, y: speedUp, filter, title: `${row.label} ${row.total.batchName}=${batch}: ${times(speedUp)}` };
      }),
  });
  const lines = rows.map(toSeries).filter((series) => series.points.length > 1);
  if (lines.length === 0) return null;
  const drawn = lines.slice(0, palette.length);
  const points = drawn.flatMap((series) => series.points);
  const xAxis = logAxis(points.map((p) => p.x), batchNameOf(rows));
  const yAxis = linearAxis([0, 1, ...points.map((p) => p.y)], "speed-up", "×");
  const even = { label: "no gain", guide: true, points: extent(points.map((p) => p.x)).map((x) => ({ x, y: 1 })) };
  return fill(chart(xAxis, yAxis, [...drawn, even]), {}, [drawnNote(drawn.length, lines.length, "line")]);
}
