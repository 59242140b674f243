// Reads the filter. A layer must match all its terms:
//   m=1,16     a value of the problem or its winner, or its model, name, kernel, gpu or search
//   m=1:64     such a value in a range
//   fp4        such a value whole, or the start of a word in a name, the card or a mark
//   #3 #4      any of these problems

// wordStarts returns a text from each of its words on, with no separators. So "llama70b" and "70b" both find "llama-70b".
function wordStarts(text) {
  const words = text.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
  return words.map((_, i) => " " + words.slice(i).join(""));
}

// describeForFilter works out once what terms are compared with.
function describeForFilter(layer) {
  const problem = layer.problem;
  const named = [`model=${layer.total.model}`, `name=${layer.name}`, `kernel=${problem.kernel}`, `search=${problem.search}`];
  const settings = [...named, ...problem.values, ...problem.config].map((setting) => setting.toLowerCase().split(/=(.*)/s));
  layer.settings = new Map([...settings, ["total", String(layer.total.number)]]);
  layer.bareValues = new Set(settings.map(([, value]) => value));
  layer.cardWords = wordStarts(data.cards[problem.card]).join("");
  layer.words = [layer.name, layer.total.model, problem.kernel, ...problem.marks].flatMap(wordStarts).join("") + layer.cardWords;
}

// termsOf returns terms, each with a name or none, and the values of which one must match.
function termsOf(text) {
  let tidy = text.normalize("NFKC").toLowerCase().replace(/\s*([=:])\s*/g, "$1");
  for (const [state, { label }] of Object.entries(searchStates)) {
    tidy = tidy.replace(new RegExp(`(?<![^\\s,])(?:search=)?"?${label}"?(?![^\\s,])`, "g"), `search=${state}`);
  }
  const terms = [];
  for (const [, comma, word] of tidy.matchAll(/(,[\s,]*)?((?:"[^"]*"?|[^\s",])+)/g)) {
    const [, name, value] = word.replaceAll('"', "").match(/^(?:([^=]+)=)?(.*)$/s);
    const last = terms.at(-1);
    if (comma && last && isAlternative(last, name, value)) last.values.push(value);
    else terms.push({ name, values: [value] });
  }
  return terms;
}

// isAlternative reports whether a comma means "or", as in "h100, h200", and not "and", as in "qkv, fp4".
function isAlternative(term, name, value) {
  if (name) return name === term.name;
  if (term.name) return /^[\d:]+$/.test(value) || allLayers.some(testOf(term.name, value));
  const [earlier, later] = [testOf(undefined, term.values[0]), testOf(undefined, value)];
  return !allLayers.some((layer) => earlier(layer) && later(layer));
}

function testOf(name, value) {
  const [start] = wordStarts(value);
  if (!name && /^#\d+$/.test(value)) return (layer) => `#${layer.problem.number}` === value;
  if (!name) return (layer) => layer.bareValues.has(value) || (start !== undefined && layer.words.includes(start));
  if (value === "") return () => true; // it is still being typed
  if (name === "gpu") return (layer) => layer.cardWords.includes(start);
  if (name === "model") return (layer) => wordStarts(layer.total.model)[0] === start;
  const [, from, to] = value.match(/^(\d+):(\d*)$/) ?? [];
  if (from) return (layer) => Number(layer.settings.get(name)) >= from && Number(layer.settings.get(name)) <= (to || Infinity);
  return (layer) => layer.settings.get(name) === value;
}

function matching(layers, text) {
  const isNumber = ({ name, values }) => !name && /^#\d+$/.test(values[0]);
  const { numbers = [], others = [] } = Object.groupBy(termsOf(text), (term) => (isNumber(term) ? "numbers" : "others"));
  const terms = numbers.length > 0 ? [{ values: numbers.flatMap((term) => term.values) }, ...others] : others;
  const tests = terms.map(({ name, values }) => values.map((value) => testOf(name, value)));
  return layers.filter((layer) => tests.every((alternatives) => alternatives.some((test) => test(layer))));
}

function filterFor(problems) {
  return problems.map((problem) => `#${problem.number}`).join(" ");
}
