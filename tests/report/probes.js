// What test_layout.py asks of an open report.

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
  const fits = (chart) => Math.abs(chart.querySelector("svg")?.width.baseVal.value - chart.clientWidth) < 1;
  const isDone = () => all(".chart").every((chart) => fits(chart) && chart.querySelector(".role-mark"));
  for (const end = Date.now() + 60_000; !isDone(); await frames(2)) {
    if (Date.now() > end) throw Error(`not drawn: ${all(".chart").filter((c) => !fits(c)).map((c) => c.ariaLabel)}`);
  }
  await frames(2);
}

function labelFaults(chart) {
  const frame = box(chart.querySelector("svg"));
  const isSeen = (text) => text.textContent.trim() && text.getAttribute("opacity") !== "0";
  const labels = all("text:not(.role-mark[clip-path] *)", chart).filter(isSeen).map((text) => [text.textContent, box(text)]);
  const outside = (b) => Math.max(frame.left - b.left, b.right - frame.right, frame.top - b.top - 2, b.bottom - frame.bottom - 2);
  const shared = (a, b) => Math.min(a.right - b.left, b.right - a.left, a.bottom - b.top - 2, b.bottom - a.top - 2);
  return labels.flatMap(([text, own], at) => [
    ...(outside(own) > 1 || text.endsWith("…") ? [`cut: ${text}`] : []),
    ...labels.slice(0, at).filter(([, other]) => shared(own, other) > 1).map(([other]) => `overlap: ${text} and ${other}`),
  ]).map((fault) => `${fault} in ${chart.ariaLabel}`);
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

const faults = () => [
  ...all(".chart").flatMap(labelFaults),
  ...all(".scroll").flatMap(tableFaults),
  ...all(".chart").filter((chart) => !chart.ariaLabel.startsWith(chart.closest(".card").querySelector("h3").textContent)).map((chart) => `misnamed: ${chart.ariaLabel}`),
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

const ticks = (card) => frames(3).then(() => all(`${card} .role-axis-label text`).map((text) => text.outerHTML));
const tip = () => frames(2).then(() => Object.fromEntries(all("#tip:not([hidden]) div").map((line) => line.textContent.split(": "))));
