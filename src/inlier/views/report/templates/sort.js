// Cells sort by their number where they have one, ahead of any that have only text.
const words = new Intl.Collator("en", { numeric: true });
for (const heading of document.querySelectorAll(".sortable thead th")) {
  heading.addEventListener("click", () => {
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of heading.parentNode.children) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const body = heading.closest("table").tBodies[0];
    const rows = [...body.rows].sort((first, second) => {
      const [a, b] = [first, second].map((row) => row.cells[heading.cellIndex]);
      const [x, y] = [a.dataset.number, b.dataset.number];
      if (x && y) return sign * (x - y);
      return x || y ? (x ? -1 : 1) : sign * words.compare(a.textContent, b.textContent);
    });
    body.append(...rows);
  });
}
