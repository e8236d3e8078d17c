// Draws each chart from the spec that follows it, handles its controls, and sorts and fits the tables.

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
  // A chart is drawn anew for each width and for paper. What the reader has set carries over.
  const { finalize: discard, choices = {} } = drawings.get(chart) ?? {};
  const controls = spec.params.filter(({ name, bind }) => bind || name === "picked");
  for (const control of controls) control.value = choices[control.name] ?? control.value;
  discard?.();
  const drawing = { width, choices, ...spec.usermeta };
  drawings.set(chart, drawing);
  const { finalize, view } = await vegaEmbed(chart, spec, {
    mode: "vega-lite",
    config,
    renderer: "svg",
    actions: false,
    defaultStyle: false,
    tooltip: false,
  });
  Object.assign(drawing, { finalize, view });
  for (const { name } of controls) view.addSignalListener(name, (_, value) => (choices[name] = value));
  chart.classList.toggle("zooms", drawing.zooms === true);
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

// Vega keeps each mark's values on its element. Lines and guides have none, and a series that is
// faded out does not answer.
const valuesOf = ({ __data__: item }) => !(item?.opacity <= 0.05) && item?.tooltip;

function distanceTo(element, { clientX: x, clientY: y }) {
  const { left, right, top, bottom } = element.getBoundingClientRect();
  return Math.hypot(Math.max(left - x, 0, x - right), Math.max(top - y, 0, y - bottom));
}

// A finger covers far more than a point, so a tap takes the nearest mark, and of those the topmost.
// A point gets a head start, or it could never be nearer than the cell that lies under the finger.
function nearestMark(chart, event) {
  let [nearest, least] = [null, 24];
  for (const mark of [...chart.querySelectorAll(".role-mark > *")].filter(valuesOf)) {
    const distance = distanceTo(mark, event) - (mark.matches(".mark-symbol > *") ? 10 : 0);
    if (distance <= least) [nearest, least] = [mark, distance];
  }
  return nearest;
}

const legendEntryAt = (chart, event) =>
  [...chart.querySelectorAll(".role-legend-entry .role-scope > g")].find((entry) => distanceTo(entry, event) <= 3);

// A press picks a series, or with Shift adds it. A second press undoes that.
function pickSeries(chart, entry, adds) {
  const { view } = drawings.get(chart);
  const [name, picked] = [entry.querySelector("text").__data__.datum.value, view.signal("picked")];
  const others = picked.filter((other) => other !== name);
  view.signal("picked", picked.includes(name) ? others : [...(adds ? others : []), name]).runAsync();
}

// Vega-Lite zooms on Ctrl and the wheel, by a factor of 1.001 for each unit.
function zoomAbout(chart, [clientX, clientY], factor) {
  const deltaY = -Math.log(factor) / Math.log(1.001);
  const wheel = new WheelEvent("wheel", { clientX, clientY, deltaY, ctrlKey: true, bubbles: true });
  chart.querySelector(".role-frame .background").dispatchEvent(wheel);
}

// Where each finger of the current gesture is. It is a pinch if there are two on one chart.
const fingers = new Map();

function followPinch({ pointerId, clientX, clientY }) {
  const finger = fingers.get(pointerId);
  const other = [...fingers.values()].find((one) => one !== finger);
  if (!finger) return;
  const [from, to] = [finger.at, [clientX, clientY]];
  finger.at = to;
  if (!other || other.chart !== finger.chart || !drawings.get(finger.chart)?.zooms) return;
  const gap = ([x, y]) => Math.hypot(x - other.at[0], y - other.at[1]) || 1;
  const middle = from.map((value, axis) => (value + other.at[axis]) / 2);
  // Zooming in about one point and out about another moves the chart with the fingers too.
  zoomAbout(finger.chart, middle, (2 * gap(to)) / gap(from));
  zoomAbout(finger.chart, middle.map((value, axis) => value + to[axis] - from[axis]), 1 / 2);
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
  // On a magnified page, only the visual viewport is on the screen.
  const { offsetLeft, offsetTop, width, height } = visualViewport;
  tip.style.maxWidth = `${Math.min(320, width - 8)}px`;
  const within = (at, start, room) => Math.max(start, Math.min(at, start + room - 4));
  const y = event.clientY + (event.pointerType === "touch" ? -tip.offsetHeight - 24 : 14);
  const left = within(event.clientX + 14, offsetLeft, width - tip.offsetWidth);
  tip.style.translate = `${left}px ${within(y, offsetTop, height - tip.offsetHeight)}px`;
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
  table.parentNode.scrollTop = 0;
}

// Half a number reads as another number, so a column is hidden if the edge or the pinned row names
// would cut it, unless it is too wide to be scrolled into view with ease.
function clipToWholeColumns(scroller) {
  const table = scroller.firstElementChild;
  const whole = table.getBoundingClientRect();
  const [names, ...columns] = [...table.rows[0].cells].map((cell) => cell.getBoundingClientRect());
  const [start, end] = [names.right, scroller.getBoundingClientRect().left + scroller.clientWidth];
  let [left, right] = [start, whole.right];
  for (const column of columns) {
    if (column.width > 0.8 * (end - start)) continue;
    if (column.left < start - 1 && column.right > start) left = column.right;
    if (column.left < end && column.right > end + 1) right = column.left;
  }
  const strip = (from, to) => `M${from - whole.left} 0H${to - whole.left}V${whole.height}H${from - whole.left}Z`;
  table.style.clipPath = `path("${strip(whole.left, start)}${strip(left, right)}")`;
  scroller.nextElementSibling.hidden = whole.width <= scroller.clientWidth + 1;
}

// If columns of text fill a narrow screen, the table starts at its first figure instead.
function showFirstFigure(scroller) {
  const [names, figure] = ["th", "th + th.n"].map((one) => scroller.querySelector(one)?.getBoundingClientRect());
  const end = scroller.getBoundingClientRect().left + scroller.clientWidth;
  if (figure?.right > end + 1) scroller.scrollLeft += figure.left - names.right;
}

const resizes = new ResizeObserver((seen) => {
  for (const { target } of seen) {
    showFirstFigure(target);
    clipToWholeColumns(target);
  }
});
for (const scroller of document.querySelectorAll(".scroll")) {
  scroller.style.setProperty("--columns", scroller.firstElementChild.rows[0].cells.length);
  resizes.observe(scroller);
  scroller.addEventListener("scroll", () => clipToWholeColumns(scroller), { passive: true });
}

document.addEventListener("click", ({ target }) => {
  if (!target.closest("th:has(button)")) return;
  sortBy(target.closest("th"));
  clipToWholeColumns(target.closest(".scroll"));
});
document.addEventListener("pointerdown", (event) => {
  if (event.pointerType !== "touch") return;
  if (event.isPrimary) fingers.clear();
  fingers.set(event.pointerId, { chart: event.target.closest(".chart"), at: [event.clientX, event.clientY] });
  tip.hidden = true;
});
document.addEventListener("pointermove", (event) => {
  if (event.pointerType === "touch") return followPinch(event);
  showTip(event, document.elementsFromPoint(event.clientX, event.clientY).find(valuesOf));
});
// A touch that scrolls the page ends in pointercancel instead.
document.addEventListener("pointerup", (event) => {
  const [chart, isTouch] = [event.target.closest(".chart"), event.pointerType === "touch"];
  if (isTouch && fingers.size > 1) return fingers.set(event.pointerId, {});
  const entry = chart && legendEntryAt(chart, event);
  if (entry) pickSeries(chart, entry, event.shiftKey);
  else if (isTouch && !event.target.closest(".vega-bindings")) showTip(event, chart && nearestMark(chart, event));
});
document.addEventListener(
  "toggle",
  ({ target }) => {
    const label = target.querySelector(".panels ~ details > summary");
    if (label) label.dataset.closed ??= label.textContent;
    if (label) label.textContent = target.open ? "Show fewer" : label.dataset.closed;
    drawAll();
  },
  true,
);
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
