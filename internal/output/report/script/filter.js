// Reads the filter. A layer must match all its terms:
//   m=1,16     a value of the problem or its winner, or its model, name, kernel or search
//   fp4        such a value whole, or the start of a word in a name, the card or a mark
//   #3 #4      any of these problems

// asWords puts one space before each word, so that the start of one can be searched for.
function asWords(text) {
  return " " + text.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, " ").trim();
}

// describeForFilter works out once what terms are compared with.
function describeForFilter(layer) {
  const problem = layer.problem;
  const named = [`model=${layer.total.model}`, `name=${layer.name}`, `kernel=${problem.kernel}`, `search=${problem.search}`];
  const settings = [...named, ...problem.values, ...problem.config].map((setting) => setting.toLowerCase());
  layer.settings = new Set([...settings, `total=${layer.total.number}`]);
  layer.bareValues = new Set(settings.map((setting) => setting.slice(setting.indexOf("=") + 1)));
  layer.words = [layer.name, layer.total.model, problem.kernel, data.cards[problem.card], ...problem.marks].map(asWords).join("|");
}

function termsOf(text) {
  const tidy = text
    .normalize("NFKC")
    .toLowerCase()
    .replace(/\s*=\s*/g, "=")
    .replace(/,\s*(?=[^\s,=]+=|#)/g, " ") // a comma before another name parts terms
    .replace(/\s*,\s*(?=\d)/g, ",");
  const terms = tidy.match(/(?:"[^"]*"?|[^\s"])+/g) ?? [];
  return terms.map((term) => term.replaceAll('"', "").replace(/^,+|,+$/g, "")).filter(Boolean);
}

function testOf(term) {
  const [, name, list] = term.match(/^(?:([^=]+)=)?(.*)$/s);
  const values = list.split(",");
  if (name) {
    const settings = [list, ...values].map((value) => `${name}=${value}`);
    return (layer) => list === "" || settings.some((setting) => layer.settings.has(setting));
  }
  const starts = values.map(asWords).filter((start) => start !== " ");
  return (layer) => values.some((value) => layer.bareValues.has(value)) || starts.some((start) => layer.words.includes(start));
}

function matching(layers, text) {
  const { numbers = [], others = [] } = Object.groupBy(termsOf(text), (term) => (/^#\d+$/.test(term) ? "numbers" : "others"));
  const chosen = new Set(numbers.map((term) => Number(term.slice(1))));
  const tests = others.map(testOf);
  return layers.filter((layer) => (chosen.size === 0 || chosen.has(layer.problem.number)) && tests.every((test) => test(layer)));
}

function filterFor(problems) {
  return problems.map((problem) => `#${problem.number}`).join(" ");
}
