"use strict";

// Cells with a data-key sort by that number, and others by their text. Undefined values come last either way.
function sortBy(table, header) {
  const current = header.getAttribute("aria-sort");
  const order = current ? (current === "ascending" ? "descending" : "ascending") : header.dataset.first;
  const sign = order === "ascending" ? 1 : -1;
  const collator = new Intl.Collator("en", { numeric: true });
  const compare = (first, second) => {
    const [a, b] = [first.cells[header.cellIndex], second.cells[header.cellIndex]];
    if (a.dataset.key === undefined) return sign * collator.compare(a.textContent, b.textContent);
    if (!a.dataset.key || !b.dataset.key) return !a.dataset.key - !b.dataset.key;
    return sign * (a.dataset.key - b.dataset.key);
  };
  for (const other of header.parentElement.cells) other.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", order);
  table.tBodies[0].append(...[...table.tBodies[0].rows].sort(compare));
}

for (const header of document.querySelectorAll("table.sortable th[data-first]")) {
  const button = document.createElement("button");
  button.type = "button";
  button.append(header.firstChild ?? "");
  button.addEventListener("click", () => sortBy(header.closest("table"), header));
  header.prepend(button);
}
