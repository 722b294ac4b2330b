"use strict";
const PAGE = 24;
const field = (id) => document.getElementById(id);
const said = (row, place) => row.answers[row.choices[place]];
const FILTERS = {
  all: () => true,
  right: (a, b, place) => a.right[place],
  wrong: (a, b, place) => !a.right[place],
  disagree: (a, b, place) => said(a, place) !== said(b, place),
  onlyFirst: (a, b, place) => a.right[place] && !b.right[place],
  onlySecond: (a, b, place) => !a.right[place] && b.right[place],
  maps: (a, b, place) => place in a.maps,
};
let data = null;
let shown = PAGE;

function add(parent, tag, attributes = {}, text = "") {
  const isDrawing = ["svg", "rect", "line", "text"].includes(tag);
  const node = isDrawing ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return parent.appendChild(node);
}

const percent = (share) => `${100 * share}%`;

function drawBox(svg, [x1, y1, x2, y2], style) {
  add(svg, "rect", { x: percent(x1), y: percent(y1), width: percent(Math.max(x2 - x1, 0)), height: percent(Math.max(y2 - y1, 0)), class: `box ${style}` });
}

function overlap(one, other) {
  const area = ([x1, y1, x2, y2]) => Math.max(x2 - x1, 0) * Math.max(y2 - y1, 0);
  const shared = area(one.map((value, side) => (side < 2 ? Math.max : Math.min)(value, other[side])));
  return shared / (area(one) + area(other) - shared || 1);
}

function drawAttention(svg, weights) {
  const side = Math.sqrt(weights.length);
  weights.forEach((weight, cell) => {
    const place = { x: percent((cell % side) / side), y: percent(Math.floor(cell / side) / side) };
    add(svg, "rect", { ...place, width: percent(1 / side), height: percent(1 / side), fill: "#ff5a00", opacity: 0.7 * Math.sqrt(weight) });
  });
}

function drawPlan(svg, { words, plan }) {
  const side = Math.sqrt(plan[0].length);
  const heaviest = Math.max(...plan.flat());
  words.forEach((word, number) => {
    const height = percent((number + 0.5) / words.length);
    const colour = `hsl(${number * 137} 85% 62%)`;
    plan[number].forEach((mass, cell) => {
      const end = { x2: percent(((cell % side) + 0.5) / side), y2: percent((Math.floor(cell / side) + 0.5) / side) };
      if (mass > heaviest / 20) add(svg, "line", { x1: "3%", y1: height, ...end, stroke: colour, "stroke-width": (4 * mass) / heaviest });
    });
    add(svg, "text", { x: "1%", y: height, fill: colour, class: "word" }, word);
  });
}

function addAnswer(parent, row, place, style) {
  const line = add(parent, "p");
  add(line, "span", { class: style }, style ? "■ " : "");
  add(line, "span", {}, `${row.name}: ${said(row, place)} `);
  add(line, "b", { class: row.right[place] ? "right" : "wrong" }, row.right[place] ? "✓" : "✗");
  if (data.boxes && row.boxes) add(line, "span", { class: "small" }, ` IoU ${overlap(data.boxes[place], row.boxes[place]).toFixed(2)}`);
}

function addCase(place, first, second) {
  const card = add(field("cases"), "figure");
  const frame = add(card, "div", { class: "frame" });
  add(frame, "img", { src: data.images[place], alt: "The image that the question is about" });
  const svg = add(frame, "svg");
  const map = field("filter").value === "maps" && first.maps[place];
  if (map && map.plan.length) drawPlan(svg, map);
  else if (map) drawAttention(svg, map.attention);
  if (data.boxes && !map) {
    if (second.boxes) drawBox(svg, second.boxes[place], "second");
    if (first.boxes) drawBox(svg, first.boxes[place], "first");
    for (const style of ["under", "truth"]) drawBox(svg, data.boxes[place], style);
  }
  add(add(card, "p"), "b", {}, `${data.numbers[place]}. ${data.questions[place]}`);
  add(card, "p", {}, `True answer: ${data.answers[place]}`);
  addAnswer(card, first, place, "first");
  if (second !== first) addAnswer(card, second, place, "second");
  const others = data.rows.filter((row) => row !== first && row !== second);
  if (others.length) {
    const details = add(card, "details", { class: "small" });
    add(details, "summary", {}, `Other rows: ${others.filter((row) => row.right[place]).length} of ${others.length} right`);
    for (const row of others) addAnswer(details, row, place, "");
  }
}

function draw() {
  const [first, second] = ["first", "second"].map((id) => data.rows[field(id).selectedIndex]);
  const words = field("words").value.trim().toLowerCase();
  const hasWords = (place) => `${data.questions[place]} ${data.answers[place]}`.toLowerCase().includes(words);
  const places = [...data.questions.keys()].filter((place) => hasWords(place) && FILTERS[field("filter").value](first, second, place));
  const sample = data.total > data.questions.length ? `, which are evenly spaced through all ${data.total.toLocaleString("en")}` : "";
  field("count").textContent = `${places.length.toLocaleString("en")} of ${data.questions.length.toLocaleString("en")} test questions${sample}.`;
  field("cases").replaceChildren();
  for (const place of places.slice(0, shown)) addCase(place, first, second);
  field("more").hidden = places.length <= shown;
}

// Each set of questions is a script that calls this, since a page on disk may not fetch a file.
function show(questions) {
  data = questions;
  ["first", "second"].forEach((id, number) => {
    field(id).replaceChildren(...data.rows.map((row) => new Option(row.name)));
    field(id).selectedIndex = Math.min(number, data.rows.length - 1);
  });
  shown = PAGE;
  draw();
}

const load = () => add(document.head, "script", { src: field("set").value });
document.forms[0].addEventListener("submit", (event) => event.preventDefault());
document.forms[0].addEventListener("input", (event) => {
  shown = PAGE;
  if (event.target.id === "set") load();
  else draw();
});
field("more").addEventListener("click", () => {
  shown += PAGE;
  draw();
});
load();
