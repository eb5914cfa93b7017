// Copy buttons, and tables that sort and fold. Without a script the page shows everything.
function element(name, properties, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children);
  return made;
}

for (const box of document.querySelectorAll(".copy")) {
  const button = box.appendChild(element("button", {}, "Copy")), text = box.querySelector("pre");
  button.onclick = async () => {
    try {
      await navigator.clipboard.writeText(text.textContent);
      button.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(text); // a page on plain HTTP has no clipboard
    }
  };
}

function amount(text) {
  const found = /^(?:at least )?(∞|-?\d[\d,]*(?:\.\d+)?(?:e[-+]?\d+)?)(?: (min|h)\b|(?=$|[ ×%]))/.exec(text);
  if (!found) return NaN;
  return found[1] === "∞" ? Infinity : found[1].replaceAll(",", "") * ({ min: 60, h: 3600 }[found[2]] ?? 1);
}

function sort(table, heading) {
  const sign = heading.ariaSort === "ascending" ? -1 : 1, body = table.tBodies[0];
  for (const other of heading.parentNode.cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const keyed = [...body.rows].map((row) => {
    const text = row.cells[heading.cellIndex].textContent, value = heading.cellIndex ? amount(text) : NaN;
    return { row, text, value, kind: text === "–" || !text ? 2 : Number(Number.isNaN(value)) };
  });
  const words = new Intl.Collator("en", { numeric: true });
  keyed.sort((a, b) => a.kind - b.kind || sign * (a.kind ? words.compare(a.text, b.text) : a.value - b.value || 0));
  body.append(...keyed.map((entry) => entry.row));
}

for (const table of document.querySelectorAll("table.sorts")) {
  const all = element("button", {}, `Show all ${table.tBodies[0].rows.length}`);
  all.onclick = () => { table.classList.remove("folded"); all.remove(); };
  if (table.querySelector(".rest")) {
    table.classList.add("folded");
    table.parentNode.after(all);
  }
  for (const heading of table.tHead.rows[0].cells) {
    const onclick = () => { all.onclick(); sort(table, heading); };
    heading.replaceChildren(element("button", { onclick }, heading.textContent));
  }
}
