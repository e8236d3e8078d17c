// Draws each chart from the spec that follows it, shows tooltips, and sorts and fits the tables.

const theme = document.getElementById("theme").textContent;
const tip = document.getElementById("tip");
const charts = [...document.querySelectorAll(".chart")];
const drawings = new Map();
let printing = false;

// On paper a chart has the width that its spec gives it.
const widthFor = (chart) => (printing ? null : chart.clientWidth);
const isFolded = (chart) => chart.closest("details:not([open])") !== null;
const isStale = (chart) => !isFolded(chart) && drawings.get(chart)?.width !== widthFor(chart);

const ruler = document.createElement("canvas").getContext("2d");

function widest(labels, { axis, font }) {
  ruler.font = `${axis.labelFontSize}px ${font}`;
  return Math.max(...labels.map((label) => ruler.measureText(label).width));
}

// Put as many legend entries on a line as fit.
function fitLegend(spec, config) {
  for (const { encoding: { color } } of spec.layer) {
    if (color?.field !== "series" || !color.legend) continue;
    const entry = widest(color.scale.domain, config) + 34;
    color.legend.columns = Math.max(1, Math.floor((spec.width - 70) / entry));
  }
}

// Labels that would take half of a narrow chart's width go above their marks instead.
function fitLabels(spec, config) {
  const { labels } = spec.usermeta;
  if (!labels || widest(labels, config) < 0.45 * spec.width) return;
  const above = { labelAlign: "left", labelBaseline: "bottom", labelOffset: -8, labelPadding: 0 };
  Object.assign(config.axisYDiscrete, above, { labelLimit: spec.width - 8 });
  spec.height = 34 * labels.length;
}

async function draw(chart) {
  if (!isStale(chart)) return;
  const spec = JSON.parse(chart.nextElementSibling.textContent);
  const width = widthFor(chart);
  spec.width = width || spec.width;
  const config = JSON.parse(theme);
  // Fix the tick count now: ticks added after the layout would have no room for their labels.
  config.axisXQuantitative.tickCount = Math.ceil(spec.width / 110) + 1;
  fitLabels(spec, config);
  fitLegend(spec, config);
  drawings.get(chart)?.finalize?.();
  const drawing = { width, ...spec.usermeta };
  drawings.set(chart, drawing);
  const { finalize } = await vegaEmbed(chart, spec, {
    mode: "vega-lite",
    config,
    renderer: "svg",
    actions: false,
    defaultStyle: false,
    tooltip: false,
  });
  drawing.finalize = finalize;
  chart.classList.add("drawn");
}

// Draw the charts nearest the viewport first, pausing so that the page stays responsive.
// Each pause costs a repaint.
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

// Vega keeps each mark's values on its element. Lines and guides have none.
const valuesOf = (mark) => mark.__data__?.tooltip;

// A finger covers far more than a point, so a tap takes the nearest mark, and of those the topmost.
function nearestMark(chart, { clientX: x, clientY: y }) {
  let [nearest, least] = [null, 24];
  for (const mark of [...chart.querySelectorAll(".role-mark > *")].filter(valuesOf)) {
    const { left, right, top, bottom } = mark.getBoundingClientRect();
    const distance = Math.hypot(Math.max(left - x, 0, x - right), Math.max(top - y, 0, y - bottom));
    if (distance <= least) [nearest, least] = [mark, distance];
  }
  return nearest;
}

function showTip(event, mark) {
  tip.hidden = !mark;
  if (!mark) return;
  const values = valuesOf(mark);
  const { tips, dates = [] } = drawings.get(mark.closest(".chart"));
  const text = (field, value) =>
    dates.includes(field)
      ? new Date(value).toISOString().slice(0, 16).replace("T", " ").replace(" 00:00", "")
      : value.toLocaleString("en", { maximumSignificantDigits: 12, useGrouping: "min2" });
  const fields = Object.keys(tips).filter((field) => values[field] != null);
  tip.replaceChildren(
    ...fields.map((field) => {
      const line = document.createElement("div");
      const value = document.createElement("b");
      // A cell that runs from x to x2 stands for that range.
      const ends = [values[field], values[`${field}2`]].filter((end) => end != null);
      value.textContent = ends.map((end) => text(field, end)).join(" to ");
      line.append(tips[field] && `${tips[field]}: `, value);
      return line;
    }),
  );
  const left = Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20);
  const below = event.clientY + 14;
  const aboveFinger = Math.max(event.clientY - tip.offsetHeight - 24, 0);
  const top = Math.min(event.pointerType === "touch" ? aboveFinger : below, innerHeight - tip.offsetHeight - 8);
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

// Half a number reads as another number, so a column that the edge would cut is hidden, unless it is
// too wide to be scrolled into view with ease.
function clipToWholeColumns(scroller) {
  const table = scroller.firstElementChild;
  const whole = table.getBoundingClientRect();
  const start = scroller.getBoundingClientRect().left;
  const end = start + scroller.clientWidth;
  let [left, right] = [whole.left, whole.right];
  for (const heading of table.querySelectorAll("th")) {
    const column = heading.getBoundingClientRect();
    if (column.width > 0.7 * scroller.clientWidth) continue;
    if (column.left < start - 1 && column.right > start) left = column.right;
    if (column.left < end && column.right > end + 1) right = column.left;
  }
  table.style.clipPath = `inset(0 ${whole.right - right}px 0 ${left - whole.left}px)`;
  scroller.nextElementSibling.hidden = whole.width <= scroller.clientWidth + 1;
}

const resizes = new ResizeObserver((seen) => seen.forEach((one) => clipToWholeColumns(one.target)));
for (const scroller of document.querySelectorAll(".scroll")) {
  resizes.observe(scroller);
  scroller.addEventListener("scroll", () => clipToWholeColumns(scroller), { passive: true });
}

document.addEventListener("click", ({ target }) => {
  if (!target.closest("th:has(button)")) return;
  sortBy(target.closest("th"));
  clipToWholeColumns(target.closest(".scroll"));
});
document.addEventListener("pointermove", (event) => {
  if (event.pointerType === "touch") return;
  showTip(event, document.elementsFromPoint(event.clientX, event.clientY).find(valuesOf));
});
// A touch that scrolls the page ends in pointercancel instead.
document.addEventListener("pointerup", (event) => {
  if (event.pointerType !== "touch") return;
  const chart = event.target.closest(".chart");
  showTip(event, chart && nearestMark(chart, event));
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
