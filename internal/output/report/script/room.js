// Where time is left: how far winners are from what the card can do.

const mostGaps = 10;
const mostDots = 400;

function showRoom(layers, totals) {
  const rated = problemsOf(layers).filter((problem) => problem.ofRoof);
  if (rated.length === 0) {
    return paragraph("This needs a winner, the card's memory bandwidth, and the work that the kernel's manifest states.");
  }
  const roofs = [...Map.groupBy(rated, (problem) => data.roofs[problem.roof])];
  return html("div", { class: "pair" }, gapsCard(totals), roofs.map(([roof, problems]) => roofCard(roof, problems)));
}

// gapsCard ranks layers by the share of their total that they would save at the roof.
function gapsCard(totals) {
  const gaps = [];
  for (const row of totals) {
    for (const step of row.steps.values()) {
      for (const { problem, count } of step.parts) {
        const share = (count * problem.us * (1 - problem.ofRoof)) / step.us;
        if (share > 0) gaps.push({ row, problem, share, isWhole: row.layerCount > 1 });
      }
    }
  }
  // A lone layer is all of its total, and would crowd out the layers of whole models.
  gaps.sort((a, b) => b.isWhole - a.isWhole || b.share - a.share);
  const where = ({ problem, row }) => [
    link(filterFor([problem]), titleOf(problem)),
    html("small", {}, `${row.total.model} on ${data.cards[problem.card]}`),
  ];
  return card(
    "The largest gaps",
    paragraph("How much of its model's total a layer would save if it ran at the roof."),
    table(
      [
        { heading: "problem", cell: where },
        { heading: "of roof", class: "number", cell: ({ problem }) => percent(problem.ofRoof) },
        { heading: "would save", class: "number", cell: ({ share }) => percent(share) },
      ],
      gaps.slice(0, mostGaps),
    ),
  );
}

function roofCard(roof, problems) {
  const shares = problems.map((problem) => problem.ofRoof).sort((a, b) => a - b);
  const top = roof.arithmetic
    ? `then ${figure(roof.arithmetic)} TFLOP/s, the most that the store has measured on it.`
    : "alone. Its arithmetic rate is not known, so a large batch may be nearer its limit than it seems.";
  return card(
    `Roofline of ${roof.kernels} on ${data.cards[roof.card]}`,
    paragraph(
      `The median winner reaches ${percent(shares[shares.length >> 1])} of the roof: `,
      `the card's peak of ${figure(roof.bandwidth, 2)} TB/s, ${top}`,
    ),
    rooflineChart(roof, problems.filter((problem) => problem.flops)), // a logarithmic axis has no zero
  );
}

function rooflineChart(roof, problems) {
  if (problems.length === 0) return null;
  const stride = Math.ceil(problems.length / mostDots);
  const points = problems
    .filter((_, i) => i % stride === 0)
    .map((problem) => ({
      x: problem.flops / problem.bytes,
      y: problem.flops / problem.us / 1e6,
      title: `${titleOf(problem)}: ${percent(problem.ofRoof)} of the roof`,
      filter: filterFor([problem]),
    }));
  const [least, most] = extent(points.map((p) => p.x));
  const top = roof.arithmetic ?? Infinity;
  const corner = Math.min(Math.max(top / roof.bandwidth, least), most);
  const limit = [least / 1.5, corner, most * 1.5].map((x) => ({ x, y: Math.min(x * roof.bandwidth, top) }));
  const all = [...points, ...limit];
  const xAxis = logAxis(all.map((p) => p.x), "FLOP per byte");
  const yAxis = logAxis(all.map((p) => p.y), "TFLOP/s");
  const series = [{ label: "winners", points }, { label: "roof", guide: true, points: limit }];
  return [chart(xAxis, yAxis, series), drawnNote(points.length, problems.length, "winner")];
}
