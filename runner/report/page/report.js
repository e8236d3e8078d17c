// Draws each chart from the spec that follows it, and makes the tables sortable.

const theme = document.getElementById("theme").textContent;
const tip = document.getElementById("tip");
const charts = [...document.querySelectorAll(".chart")];
const drawings = new Map();
let printing = false;

// On paper a chart has the width that its spec gives it.
const widthFor = (chart) => (printing ? null : chart.clientWidth);
const isFolded = (chart) => chart.closest("details:not([open])") !== null;
const isStale = (chart) => !isFolded(chart) && drawings.get(chart)?.width !== widthFor(chart);

async function draw(chart) {
  if (!isStale(chart)) return;
  const spec = JSON.parse(chart.nextElementSibling.textContent);
  const width = widthFor(chart);
  if (spec.width && width) spec.width = width;
  const config = JSON.parse(theme);
  if (width && width < 580) config.axisYDiscrete.labelLimit = 0.45 * width;
  chart.classList.toggle("fixed", !spec.width);
  drawings.get(chart)?.finalize?.();
  const drawing = { width };
  drawings.set(chart, drawing);
  const { finalize } = await vegaEmbed(chart, spec, {
    mode: "vega-lite",
    config,
    renderer: "svg",
    actions: false,
    defaultStyle: false,
    tooltip: (handler, event, item, datum) => showTip(event, datum, spec.usermeta),
  });
  drawing.finalize = finalize;
  chart.classList.add("drawn");
}

// The nearest charts first, with pauses in which the page can answer. Each pause costs a repaint.
let working = false;
async function drawAll() {
  if (working) return;
  working = true;
  const distance = (chart) => Math.abs(chart.getBoundingClientRect().top);
  for (let todo, batch = 3; (todo = charts.filter(isStale)).length; batch = 9) {
    todo.sort((a, b) => distance(a) - distance(b));
    await Promise.all(todo.slice(0, batch).map((chart) => draw(chart).catch(reportError)));
    await new Promise((resume) => requestAnimationFrame(() => setTimeout(resume)));
  }
  working = false;
}

function showTip(event, datum, { tips, dates = [] }) {
  const fields = Object.keys(tips).filter((field) => datum?.[field] != null);
  tip.hidden = !fields.length;
  if (tip.hidden) return;
  tip.replaceChildren(
    ...fields.map((field) => {
      const line = document.createElement("div");
      const value = document.createElement("b");
      value.textContent = dates.includes(field)
        ? new Date(datum[field]).toISOString().slice(0, 16).replace("T", " ")
        : datum[field].toLocaleString("en", { maximumSignificantDigits: 12, useGrouping: "min2" });
      line.append(tips[field] && `${tips[field]}: `, value);
      return line;
    }),
  );
  const left = Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20);
  const top = Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 8);
  tip.style.translate = `${Math.max(left, 0)}px ${top}px`;
}

const alphabet = new Intl.Collator("en", { numeric: true });

function sortBy(heading) {
  const table = heading.closest("table");
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const compare = heading.classList.contains("n") ? (a, b) => a - b : alphabet.compare;
  const keyed = [...table.tBodies[0].rows].map((row) => {
    const cell = row.cells[heading.cellIndex];
    return { row, key: cell.dataset.value ?? cell.textContent };
  });
  // Empty cells stay last either way.
  keyed.sort((a, b) => !a.key - !b.key || sign * compare(a.key, b.key));
  table.tBodies[0].append(...keyed.map(({ row }) => row));
}

document.addEventListener("click", ({ target }) => {
  if (target.closest("th")) sortBy(target.closest("th"));
});
document.addEventListener("toggle", drawAll, true);
addEventListener("scroll", () => (tip.hidden = true), { passive: true });
addEventListener("resize", drawAll);

let unfolded = [];
addEventListener("beforeprint", () => {
  printing = true;
  unfolded = [...document.querySelectorAll("details:not([open])")];
  for (const fold of unfolded) fold.open = true;
  // Drawing waits on promises alone, so it ends before the browser lays out the pages.
  charts.forEach(draw);
});
addEventListener("afterprint", () => {
  printing = false;
  for (const fold of unfolded) fold.open = false;
  drawAll();
});

drawAll();
