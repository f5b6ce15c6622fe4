"use strict";
// Words are rendered only with fillText and textContent, so they are never parsed as HTML.
const { words, x, y, neighbors } = JSON.parse(document.getElementById("word-map").textContent);
const canvas = document.querySelector("#map canvas");
const context = canvas.getContext("2d");
const search = document.getElementById("search");
const searchResult = document.getElementById("search-result");
const MARGIN_PIXELS = 30;
const COORDINATE_RANGE = 1000;
const DEFAULT_VIEW = { zoom: 1, x: COORDINATE_RANGE / 2, y: COORDINATE_RANGE / 2 };
let view = { ...DEFAULT_VIEW };
let selectedRow = -1;
let drag = null;

const getScaleX = () => (view.zoom * (canvas.clientWidth - 2 * MARGIN_PIXELS)) / COORDINATE_RANGE;
const getScaleY = () => (view.zoom * (canvas.clientHeight - 2 * MARGIN_PIXELS)) / COORDINATE_RANGE;

function computePositions() {
  const [scaleX, scaleY, centerX, centerY] = [getScaleX(), getScaleY(), canvas.clientWidth / 2, canvas.clientHeight / 2];
  return words.map((_, row) => [centerX + (x[row] - view.x) * scaleX, centerY + (y[row] - view.y) * scaleY]);
}

function drawMap() {
  const style = getComputedStyle(document.body);
  const getColor = (name) => style.getPropertyValue(name);
  const [width, height, positions] = [canvas.clientWidth, canvas.clientHeight, computePositions()];
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  context.scale(devicePixelRatio, devicePixelRatio);
  context.fillStyle = getColor("--accent");
  context.globalAlpha = 0.35;
  for (const [left, top] of positions) context.fillRect(left - 1.5, top - 1.5, 3, 3);
  context.globalAlpha = 1;
  // Labels that would overlap a previous label are hidden until the user zooms in.
  const highlighted = selectedRow < 0 ? [] : [selectedRow, ...neighbors[selectedRow]];
  const boxes = [];
  for (const row of new Set([...highlighted, ...words.keys()])) {
    const [left, top] = positions[row];
    if (left < 0 || top < 0 || left > width || top > height) continue;
    context.font = `${highlighted.includes(row) ? "bold 14" : "12"}px ${style.fontFamily}`;
    const right = left + context.measureText(words[row]).width + 8;
    if (boxes.some(([boxLeft, boxTop, boxRight]) => left < boxRight && right > boxLeft && Math.abs(top - boxTop) < 14)) continue;
    boxes.push([left, top, right]);
    context.fillStyle = getColor(row === selectedRow ? "--secondary" : highlighted.includes(row) ? "--accent" : "--text");
    context.fillText(words[row], left + 3, top + 4);
  }
}

function selectWord(row) {
  selectedRow = row;
  searchResult.textContent = row < 0 ? "" : `${words[row]}: ${neighbors[row].map((other) => words[other]).join(", ")}`;
  drawMap();
}

search.addEventListener("input", () => {
  const query = search.value.trim().toLowerCase();
  const lowered = words.map((word) => word.toLowerCase());
  const exact = lowered.indexOf(query);
  const row = exact >= 0 || !query ? exact : lowered.findIndex((word) => word.startsWith(query));
  view = row < 0 ? { ...DEFAULT_VIEW } : { zoom: 7, x: x[row], y: y[row] };
  selectWord(row);
  if (query && row < 0) searchResult.textContent = "Not on the map. `corpusvec similar` can query every word.";
});

document.getElementById("reset").addEventListener("click", () => {
  search.value = "";
  view = { ...DEFAULT_VIEW };
  selectWord(-1);
});

canvas.addEventListener("wheel", (event) => {
  event.preventDefault();
  const [dx, dy] = [event.offsetX - canvas.clientWidth / 2, event.offsetY - canvas.clientHeight / 2];
  const [fixedX, fixedY] = [view.x + dx / getScaleX(), view.y + dy / getScaleY()];
  view.zoom = Math.min(60, Math.max(1, view.zoom * Math.exp(-event.deltaY / 400)));
  view.x = fixedX - dx / getScaleX();
  view.y = fixedY - dy / getScaleY();
  drawMap();
}, { passive: false });

canvas.addEventListener("pointerdown", (event) => {
  drag = { left: event.offsetX, top: event.offsetY, x: view.x, y: view.y };
  canvas.setPointerCapture(event.pointerId);
});

canvas.addEventListener("pointermove", (event) => {
  if (!drag) return;
  view.x = drag.x - (event.offsetX - drag.left) / getScaleX();
  view.y = drag.y - (event.offsetY - drag.top) / getScaleY();
  drawMap();
});

canvas.addEventListener("pointerup", (event) => {
  const clicked = drag && Math.hypot(event.offsetX - drag.left, event.offsetY - drag.top) < 4;
  drag = null;
  if (!clicked) return;
  const distances = computePositions().map(([left, top]) => Math.hypot(left - event.offsetX, top - event.offsetY));
  selectWord(distances.indexOf(Math.min(...distances)));
});

addEventListener("resize", drawMap);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawMap);
drawMap();
