// Draws lines and dots. Each dot names what it stands for, and a click on it sets the filter.

// The first six are from Okabe and Ito's palette, which colour-blind readers can tell apart.
const palette = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#7a5195", "#1c2430"];
const frame = { width: 480, height: 250, left: 52, right: 466, top: 10, bottom: 210 };
const mostTicks = 8;

function extent(values) {
  return [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))];
}

// An axis has ticks, and tells where a value lies, from 0 to 1.
function logAxis(values, title) {
  const [least, most] = extent(values.map(Math.log2));
  const first = Math.floor(least + 1e-9);
  const last = Math.max(Math.ceil(most - 1e-9), first + 1);
  const ticks = [];
  for (let power = first; power <= last; power += Math.ceil((last - first + 1) / mostTicks)) ticks.push(2 ** power);
  const place = (value) => (Math.log2(value) - first) / (last - first);
  return { title, ticks, place, unit: "" };
}

function linearAxis(values, title, unit) {
  const [least, most] = extent(values);
  const decade = 10 ** Math.floor(Math.log10((most - least) / mostTicks));
  const step = [2, 5, 10, 20].map((multiple) => multiple * decade).find((size) => (most - least) / size < mostTicks - 1);
  const first = Math.floor(least / step);
  const steps = Math.ceil(most / step) - first;
  const ticks = Array.from({ length: steps + 1 }, (_, i) => (first + i) * step);
  return { title, ticks, place: (value) => (value / step - first) / steps, unit };
}

// chart takes series of { label, points, joined, guide }, whose points are { x, y } and, for a dot, { title, filter }.
function chart(xAxis, yAxis, series) {
  const x = (value) => (frame.left + xAxis.place(value) * (frame.right - frame.left)).toFixed(1);
  const y = (value) => (frame.bottom - yAxis.place(value) * (frame.bottom - frame.top)).toFixed(1);
  const tickText = (value, axis) => Number(value.toPrecision(12)) + axis.unit;
  const colours = new Map(series.filter((s) => !s.guide).map((s, i) => [s, palette[i]]));
  const colourOf = (s) => colours.get(s) ?? "#667085";

  const grid = [
    xAxis.ticks.map((value) => [
      svg("line", { class: "grid", x1: x(value), x2: x(value), y1: frame.top, y2: frame.bottom }),
      svg("text", { x: x(value), y: frame.bottom + 16, "text-anchor": "middle" }, tickText(value, xAxis)),
    ]),
    yAxis.ticks.map((value) => [
      svg("line", { class: "grid", x1: frame.left, x2: frame.right, y1: y(value), y2: y(value) }),
      svg("text", { x: frame.left - 6, y: y(value), dy: 4, "text-anchor": "end" }, tickText(value, yAxis)),
    ]),
    svg("text", { x: (frame.left + frame.right) / 2, y: frame.height - 4, "text-anchor": "middle" }, xAxis.title),
    svg("text", { transform: `translate(10 ${frame.bottom / 2}) rotate(-90)`, "text-anchor": "middle" }, yAxis.title),
  ];
  const line = (s) => {
    const points = s.points.map((p) => `${x(p.x)},${y(p.y)}`).join(" ");
    return svg("polyline", { points, stroke: colourOf(s), "stroke-dasharray": s.guide && "4 4" }, svg("title", {}, s.label));
  };
  const dot = (s, p) =>
    svg("circle", { cx: x(p.x), cy: y(p.y), r: 4, fill: colourOf(s), onclick: () => goTo(p.filter) }, svg("title", {}, p.title));
  const lines = series.filter((s) => s.joined || s.guide).map(line);
  const dots = series.map((s) => s.points.filter((p) => p.title).map((p) => dot(s, p)));
  const legend = series.map((s) => html("li", {}, html("i", { style: `background: ${colourOf(s)}` }), s.label));
  const about = { viewBox: `0 0 ${frame.width} ${frame.height}`, role: "img", "aria-label": `${yAxis.title} by ${xAxis.title}` };
  return html("figure", {}, svg("svg", about, grid, lines, dots), html("ul", {}, legend));
}

// drawnNote says what a chart leaves out.
function drawnNote(drawn, all, noun) {
  return drawn < all && paragraph(`${figure(drawn)} of ${plural(all, noun)} are drawn. Filter to see the others.`);
}
