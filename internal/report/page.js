"use strict";
const winners = document.getElementById("winners");
const body = winners.querySelector("tbody");
const headings = [...winners.querySelectorAll("th")];
const natural = new Intl.Collator("en", { numeric: true }).compare;

// An unknown figure goes last in either direction.
function sortBy(heading) {
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  headings.forEach((other) => other.removeAttribute("aria-sort"));
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const compare = heading.classList.contains("number") ? (a, b) => a - b : natural;
  const keyed = [...body.rows].map((row) => {
    const cell = row.cells[heading.cellIndex];
    return { row, key: cell.dataset.value ?? cell.textContent.trim() };
  });
  keyed.sort((a, b) => (a.key === "") - (b.key === "") || sign * compare(a.key, b.key));
  body.replaceChildren();
  keyed.forEach(({ row }) => body.append(row));
}

// A row stays if it has every word. NAME=VALUE must match whole, so m=1 does not keep m=16.
function filter(query) {
  const words = query.toLowerCase().split(/\s+/).map((word) => (/.=./.test(word) ? ` ${word} ` : word));
  for (const row of body.rows) {
    const text = ` ${[...row.cells].map((cell) => cell.textContent.trim()).join(" ")} `.toLowerCase();
    row.hidden = !words.every((word) => text.includes(word));
  }
}

headings.forEach((heading) => heading.addEventListener("click", () => sortBy(heading)));
winners.querySelector("input").addEventListener("input", (event) => filter(event.target.value));
