// What test_layout.py and test_controls.py ask of an open report.

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const box = (element) => element.getBoundingClientRect();
const centre = (element) => {
  const { x, y, width, height } = box(element);
  return { x: Math.round(x + width / 2), y: Math.round(y + height / 2) };
};
const frames = async (count) => {
  while (count--) await new Promise(requestAnimationFrame);
};

async function drawn() {
  all("details").forEach((fold) => (fold.open = true));
  const isDrawn = (chart) =>
    chart.querySelector(".role-mark") &&
    Math.abs(chart.querySelector("svg").width.baseVal.value - chart.clientWidth) < 1;
  for (const end = Date.now() + 60_000; !all(".chart").every(isDrawn); await frames(2)) {
    if (Date.now() > end) throw Error("A chart was not drawn at its width.");
  }
  await frames(2);
}

// A text's box has room above and below its letters, which may be shared.
function letters(text) {
  const { left, right, top, bottom } = box(text);
  const [x, y] = /rotate\((-90|270)/.test(text.getAttribute("transform")) ? [1.5, 0] : [0, 1.5];
  return { left: left + x, right: right - x, top: top + y, bottom: bottom - y };
}

function labelFaults(chart) {
  const frame = box(chart.querySelector("svg"));
  const isSeen = (text) => text.textContent.trim() && text.getAttribute("opacity") !== "0";
  const labels = all("text:not(.role-mark[clip-path] *)", chart)
    .filter(isSeen)
    .map((text) => ({ text: text.textContent, ...letters(text) }));
  const isCut = ({ text, left, right, top, bottom }) =>
    text.endsWith("…") ||
    Math.max(frame.left - left, right - frame.right, frame.top - top, bottom - frame.bottom) > 1;
  const meet = (a, b) =>
    Math.min(a.right - b.left, b.right - a.left, a.bottom - b.top, b.bottom - a.top) > 1;
  const overlaps = labels.flatMap((a, at) =>
    labels.slice(0, at).flatMap((b) => (meet(a, b) ? `overlap: ${a.text} and ${b.text}` : [])),
  );
  const cuts = labels.filter(isCut).map(({ text }) => `cut: ${text}`);
  return [...cuts, ...overlaps].map((fault) => `${fault} in ${chart.ariaLabel}`);
}

// What is clipped away is not found at its point.
function tableFaults(scroller) {
  scroller.scrollIntoView();
  const edge = box(scroller).left + scroller.clientWidth;
  return all("tbody tr:first-child td.n", scroller)
    .filter((cell) => box(cell).left < edge - 4 && box(cell).right > edge + 1)
    .filter((cell) => document.elementFromPoint(box(cell).left + 2, centre(cell).y) === cell)
    .map(() => `half a number: in ${scroller.closest(".card").id}`);
}

const isMisnamed = (chart) =>
  !chart.ariaLabel.startsWith(chart.closest(".card").querySelector("h3").textContent);

const faults = () => [
  ...all(".chart").flatMap(labelFaults),
  ...all(".scroll").flatMap(tableFaults),
  ...all(".chart").filter(isMisnamed).map((chart) => `misnamed: ${chart.ariaLabel}`),
  ...(document.documentElement.scrollWidth > innerWidth ? ["the page is too wide"] : []),
];

function spoil() {
  const [first, second, third] = all("#residuals .role-axis-label text:not([opacity='0'])");
  first.textContent = "0".repeat(200);
  second.setAttribute("transform", third.getAttribute("transform"));
  all("table").forEach((table) => (table.style.clipPath = "none"));
}

async function aim(card, shape = "symbol") {
  const mark = document.querySelector(`${card} .mark-${shape}.role-mark > path`);
  mark.scrollIntoView({ block: "center" });
  await frames(3);
  return centre(mark);
}

async function ticks(card) {
  await frames(3);
  return all(`${card} .role-axis-label text`).map((text) => text.outerHTML);
}

async function tip() {
  await frames(2);
  const lines = all("#tip:not([hidden]) div");
  return Object.fromEntries(lines.map((line) => line.textContent.split(": ")));
}

const one = (selector) => document.querySelector(selector);
const texts = (selector) => all(selector).map((element) => element.textContent);

async function reach(selector) {
  one(selector).scrollIntoView({ block: "center" });
  await frames(3);
  return centre(one(selector));
}

async function slide(selector, value) {
  one(selector).value = value;
  one(selector).dispatchEvent(new Event("input", { bubbles: true }));
  await frames(3);
}

// The points of one series, as the page holds them, with their places on the screen.
const pointsOf = (card, series) =>
  all(`${card} .mark-symbol.role-mark > path`)
    .filter((mark) => mark.__data__.datum.series === series)
    .map((mark) => ({ at: centre(mark), isFaded: mark.getAttribute("opacity") === "0.05" }));

// The cells of a table's first row that can be seen.
const seenCells = (card) =>
  all(`${card} tbody tr:first-child td`)
    .filter((cell) => document.elementFromPoint(centre(cell).x, centre(cell).y) === cell)
    .map((cell) => ({ column: cell.cellIndex, isNumber: cell.matches(".n") }));

// How far apart a chart's leftmost and rightmost points are drawn.
async function spreadOf(card) {
  await frames(4);
  const places = all(`${card} .mark-symbol.role-mark > path`).map((mark) => mark.__data__.x);
  return Math.max(...places) - Math.min(...places);
}

async function imitateFingers(paths) {
  const targets = paths.map(([{ x, y }]) => document.elementFromPoint(x, y));
  const send = (type, step) =>
    paths.forEach((path, finger) => {
      const { x: clientX, y: clientY } = path.at(step);
      const touch = { pointerType: "touch", pointerId: finger + 10, isPrimary: !finger, bubbles: true };
      targets[finger].dispatchEvent(new PointerEvent(type, { clientX, clientY, ...touch }));
    });
  send("pointerdown", 0);
  for (let step = 1; step < paths[0].length; step++, await frames(1)) send("pointermove", step);
  send("pointerup", -1);
}
