// A click on a heading sorts a table of the class "sortable", and a second click reverses it.
for (const table of document.querySelectorAll("table.sortable")) {
  const headings = [...table.tHead.rows[table.tHead.rows.length - 1].cells];
  const body = table.tBodies[0];

  function sortBy(column) {
    const direction = headings[column].getAttribute("aria-sort") === "ascending" ? -1 : 1;
    headings.forEach((heading) => heading.removeAttribute("aria-sort"));
    headings[column].setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");

    const text = (row) => row.cells[column].textContent.trim();
    const number = (row) => parseFloat(text(row).replace(/[,<]/g, ""));
    const rows = [...body.rows];
    const numbers = rows.filter((row) => !isNaN(number(row)));
    const words = rows.filter((row) => isNaN(number(row)));
    numbers.sort((a, b) => direction * (number(a) - number(b)));
    words.sort((a, b) => direction * text(a).localeCompare(text(b), "en", { numeric: true }));
    body.append(...numbers, ...words);
    table.closest(".scroll")?.scrollTo({ top: 0 });
  }

  headings.forEach((heading, column) => {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    button.addEventListener("click", () => sortBy(column));
    heading.append(button);
  });
}

// A <nav data-parts="SELECTOR"> gets a link to each of those headings.
for (const nav of document.querySelectorAll("nav[data-parts]")) {
  document.querySelectorAll(nav.dataset.parts).forEach((heading, place) => {
    heading.id ||= `part-${place + 1}`;
    nav.append(Object.assign(document.createElement("a"), { href: `#${heading.id}`, textContent: heading.textContent }));
  });
}
