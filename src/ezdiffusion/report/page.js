function compare(a, b) {
  const [x, y] = [a, b].map((text) => Number(text.split(" [")[0]));
  return isNaN(x) || isNaN(y) ? a.localeCompare(b, undefined, { numeric: true }) : x - y;
}

function sortBy(header) {
  const body = header.closest("table").tBodies[0];
  const sign = header.ariaSort === "ascending" ? -1 : 1;
  const rows = [...body.rows].map((row) => [row.cells[header.cellIndex].textContent, row]);
  rows.sort(([a], [b]) => !a - !b || sign * compare(a, b)); // empty cells go last
  body.append(...rows.map(([, row]) => row));
  for (const other of header.parentNode.cells) other.ariaSort = null;
  header.ariaSort = sign > 0 ? "ascending" : "descending";
}

async function download(button) {
  const packed = new Blob([Uint8Array.from(atob(button.dataset.csv), (c) => c.charCodeAt(0))]);
  const text = await new Response(packed.stream().pipeThrough(new DecompressionStream("gzip"))).blob();
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  link.download = `${button.dataset.name}.csv`;
  link.click();
}

for (const header of document.querySelectorAll("th")) {
  header.onclick = () => sortBy(header);
  header.onkeydown = (event) => event.key === "Enter" && sortBy(header);
}
for (const button of document.querySelectorAll("button")) button.onclick = () => download(button);
