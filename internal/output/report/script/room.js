// Where time is left: how far winners are from what the card can do.

const mostGaps = 10;
const mostDots = 400;

function showRoom(layers) {
  const rated = problemsOf(layers).filter((problem) => problem.ofRoof);
  if (rated.length === 0) {
    return paragraph("This needs a winner, the card's memory bandwidth, and the work that the kernel's manifest states.");
  }
  const roofs = [...Map.groupBy(rated, (problem) => data.roofs[problem.roof])];
  return html("div", { class: "pair" }, gapsCard(layers), roofs.map(([roof, problems]) => roofCard(roof, problems)));
}

// gapsCard ranks layers by the share of their model that they would save at the roof. No filter changes a share.
function gapsCard(layers) {
  const gaps = layers
    .map(({ problem, count, whole, total }) => ({
      problem,
      total,
      tuned: whole.tuned,
      share: (count * problem.us * (1 - problem.ofRoof)) / whole.us,
      isWhole: total.layers > 1 && whole.tuned >= total.layers,
    }))
    .filter(({ share }) => share > 0);
  // A share of a lone layer, or of part of a model, is no match for a share of a whole one.
  const ranked = gaps.some((gap) => gap.isWhole) ? gaps.filter((gap) => gap.isWhole) : gaps;
  ranked.sort((a, b) => b.share - a.share);
  const where = ({ problem, total, tuned }) => [
    link(filterFor([problem]), titleOf(problem)),
    html("small", {}, `${tuned < total.layers ? `${tuned} of the ${total.layers} layers of ` : ""}${total.model} on ${data.cards[problem.card]}`),
  ];
  return card(
    "The largest gaps",
    paragraph("How much of its model's total a layer would save if it ran at the roof."),
    table(
      [
        { heading: "problem", cell: where },
        { heading: "of roof", class: "number", cell: ({ problem }) => percent(problem.ofRoof) },
        { heading: "would save", class: "number", cell: ({ share }) => percent(share, 1) },
      ],
      ranked.slice(0, mostGaps),
    ),
  );
}

function roofCard(roof, problems) {
  const top = roof.arithmetic
    ? `then ${figure(roof.arithmetic)} TFLOP/s, the most that the store has measured on it.`
    : "alone. Its arithmetic rate is not known, so a large batch may be nearer its limit than it seems.";
  return card(
    `Roofline of ${roof.kernels} on ${data.cards[roof.card]}`,
    paragraph(
      `The median winner reaches ${percent(median(problems.map((problem) => problem.ofRoof)))} of the roof: `,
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
