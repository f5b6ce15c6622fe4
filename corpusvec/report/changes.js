"use strict";
const table = document.getElementById("changes");
const search = document.getElementById("search");
const entries = [...table.tBodies];
const getWord = (entry) => entry.querySelector("[data-word]").dataset.word;
const normalizeText = (text) => text.normalize("NFKC").toLowerCase().replaceAll("_", " ").trim();

function filterEntries() {
  const query = normalizeText(search.value);
  for (const entry of entries) entry.hidden = !normalizeText(getWord(entry)).includes(query);
  const matchCount = entries.filter((entry) => !entry.hidden).length;
  const message = matchCount ? `${matchCount} of ${entries.length} words` : "Not on this page: diff --words reports any word.";
  document.getElementById("search-result").textContent = query ? message : "";
}

function sortEntries(button) {
  const heading = button.parentElement;
  const order = { ascending: "descending", descending: "ascending" }[heading.ariaSort] ?? button.dataset.order;
  const sign = order === "ascending" ? 1 : -1;
  for (const cell of heading.parentElement.cells) cell.ariaSort = cell === heading ? order : null;
  const compareEntries = (first, second) => {
    const [left, right] = [first, second].map((entry) => entry.rows[0].cells[heading.cellIndex].dataset);
    if ("word" in left) return sign * left.word.localeCompare(right.word);
    // Missing values are last in either order.
    return left.value && right.value ? sign * (left.value - right.value) : !left.value - !right.value;
  };
  table.append(...[...entries].sort(compareEntries));
}

function toggleDetails(button) {
  const details = button.closest("tbody").rows[1];
  details.hidden = !details.hidden;
  button.ariaExpanded = String(!details.hidden);
}

search.addEventListener("input", filterEntries);
table.addEventListener("click", ({ target }) => {
  if (target.matches("thead button")) sortEntries(target);
  if (target.matches("tbody button")) toggleDetails(target);
});
