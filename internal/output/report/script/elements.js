// Builds the page's elements. Text is only ever added as text, so no name can become markup.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "onclick") node.addEventListener("click", value);
    else if (value !== undefined) node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child) node.append(child);
  }
  return node;
}

function html(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function paragraph(...children) {
  return html("p", {}, children);
}

function card(title, ...children) {
  return html("div", { class: "card" }, title && html("h3", {}, title), children);
}

// link is a button that sets the page's filter.
function link(filter, ...children) {
  return html("button", { class: "link", onclick: () => goTo(filter) }, children);
}

// table takes columns with a heading, a function that fills a row's cell, and optionally a class.
function table(columns, rows) {
  const headings = columns.map((c) => html("th", { class: c.class, "aria-sort": c.sorted }, c.heading));
  const cells = (row) => columns.map((c) => html("td", { class: c.class }, c.cell(row)));
  const body = rows.map((row) => html("tr", {}, cells(row)));
  return html("div", { class: "scroll" }, html("table", {}, html("thead", {}, html("tr", {}, headings)), html("tbody", {}, body)));
}

function bar(share) {
  return html("progress", { value: share });
}
