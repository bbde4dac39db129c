// The explorer's controls and picture. SETTINGS and FORMULAS are written above this by Python.

const WIDTH = 680, HEIGHT = 440, LEFT = 68, TOP = 14, BOTTOM = 48, RIGHT = 30;
const HINT = "Point at a rule to see its values, and the isometrics through it.";
const plot = document.getElementById("plot");
const readout = document.getElementById("readout");
const state = { P: SETTINGS.P, N: SETTINGS.N, roc: false, chosen: SETTINGS.chosen };
let view; // What `draw` last drew.

function add(parent, tag, attributes = {}, text = "") {
  const child = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) child.setAttribute(name, value);
  child.textContent = text;
  return parent.appendChild(child);
}

function show(value, digits = 6) {
  if (Number.isNaN(value)) return "undefined";
  return String(Number(value.toPrecision(digits))).replace("Infinity", "∞").replace("-", "−");
}

// A slider with a box for the exact value. With no upper bound, its scale is logarithmic.
function addSlider(parent, { name, low = 0, high = null, reach }, value, set) {
  const [toSlider, fromSlider] = high === null ? [Math.log1p, Math.expm1] : [Number, Number];
  const row = add(parent, "div", { class: "slider" });
  add(row, "span", {}, name);
  const ends = { min: toSlider(low), max: toSlider(high ?? reach), step: "any" };
  const range = add(row, "input", { type: "range", "aria-label": `${name} slider`, ...ends });
  const limits = { min: low, max: high ?? 1e15, step: "any", required: "" };
  const box = add(row, "input", { type: "number", "aria-label": name, value, ...limits });
  range.value = toSlider(value);
  range.oninput = () => {
    const rounded = Number(fromSlider(range.valueAsNumber).toPrecision(3));
    box.value = low ? Math.round(rounded) : rounded;
    set(box.valueAsNumber);
    draw();
  };
  box.oninput = () => {
    if (!box.checkValidity()) return;
    range.value = toSlider(box.valueAsNumber);
    set(box.valueAsNumber);
    draw();
  };
}

function setUpHeuristic(slot) {
  const box = document.getElementById(`heuristic${slot}`);
  const [select, sliders] = [box.querySelector("select"), box.querySelector(".sliders")];
  box.style.borderColor = SETTINGS.colors[slot];
  if (slot) add(select, "option", { value: -1 }, "none");
  SETTINGS.heuristics.forEach(({ name }, at) => add(select, "option", { value: at }, name));
  const fill = () => {
    const choice = state.chosen[slot];
    const heuristic = SETTINGS.heuristics[choice?.at];
    select.value = choice?.at ?? -1;
    box.querySelector("code").textContent = heuristic?.formula ?? "";
    sliders.replaceChildren();
    heuristic?.sliders.forEach((slider, k) => {
      const reach = slider.name === "m" ? 100 * (SETTINGS.P + SETTINGS.N) : 20;
      addSlider(sliders, { ...slider, reach }, choice.constants[k], (value) => {
        choice.constants[k] = value;
      });
    });
  };
  select.onchange = () => {
    const at = Number(select.value);
    state.chosen[slot] = at < 0 ? null : { at, constants: [...SETTINGS.heuristics[at].constants] };
    fill();
    draw();
  };
  fill();
}

function setUpSpace() {
  const reach = 10 * Math.max(100, SETTINGS.P, SETTINGS.N);
  for (const name of ["P", "N"]) {
    const slider = { name, low: Math.min(1, state[name]), reach };
    addSlider(document.querySelector("#space .sliders"), slider, state[name], (value) => {
      state[name] = value;
    });
  }
  for (const radio of document.getElementsByName("axes")) {
    radio.onchange = () => {
      state.roc = document.getElementById("roc").checked;
      draw();
    };
  }
}

function layerOf({ at, constants }, slot) {
  const { P, N } = state;
  const h = (p, n) => FORMULAS[at](p, n, P, N, P, N, ...constants);
  const f = (x, y) => h(y * P, x * N);
  const dashes = slot ? "6 4" : "none";
  const pen = { fill: "none", stroke: SETTINGS.colors[slot], "stroke-dasharray": dashes };
  return { ...SETTINGS.heuristics[at], h, f, heights: heightsOf(f), pen };
}

function draw() {
  const aspect = state.roc ? 1 : Math.min(Math.max(state.P / state.N, 1 / 3), 3);
  const width = Math.min(WIDTH, HEIGHT / aspect), height = width * aspect;
  const layers = state.chosen.flatMap((choice, slot) => (choice ? [layerOf(choice, slot)] : []));
  const pixel = ([x, y]) => [LEFT + x * width, TOP + (1 - y) * height];
  view = { width, height, layers, pixel, labels: [] };
  plot.replaceChildren();
  plot.setAttribute("viewBox", `0 0 ${LEFT + WIDTH + RIGHT} ${TOP + height + BOTTOM}`);
  drawAxes();
  const [lines, path, words] = ["isometrics", "model", "labels"].map((id) => add(plot, "g", { id }));
  view.hover = plot.insertBefore(add(plot, "g", { id: "hover" }), words);
  if (SETTINGS.model) drawModel(path, words);
  for (const layer of layers) {
    for (const level of roundLevels(layer.f, 9)) {
      const points = drawIsometric(lines, layer, level, 1).sort((a, b) => a[0] + a[1] - b[0] - b[1]);
      const spots = [0.8, 0.7, 0.6, 0.5, 0.4, 0.3].map((at) => points[Math.floor(at * points.length)]);
      if (points.length) label(words, show(level, 10), spots.map(pixel), layer.pen.stroke);
    }
  }
  readout.textContent = HINT;
}

function ticks(end, most) {
  const unit = 10 ** Math.floor(Math.log10(end / most));
  const step = [1, 2, 5, 10].map((k) => k * unit).find((one) => end / one <= most);
  return Array.from({ length: Math.floor(end / step + 1e-9) + 1 }, (_, at) => at * step);
}

function drawAxes() {
  const { width, height, pixel } = view;
  add(plot, "rect", { id: "frame", x: LEFT, y: TOP, width, height, fill: "none", stroke: "#999" });
  const [right, top] = state.roc ? [1, 1] : [state.N, state.P];
  for (const tick of ticks(right, width / 70)) {
    const [x, y] = pixel([tick / right, 0]);
    add(plot, "text", { x, y: y + 18, "text-anchor": "middle" }, show(tick));
  }
  for (const tick of ticks(top, height / 45)) {
    const [x, y] = pixel([0, tick / top]);
    add(plot, "text", { x: x - 7, y: y + 4, "text-anchor": "end" }, show(tick));
  }
  const [across, up] = state.roc
    ? ["false positive rate, n/N", "true positive rate, p/P"]
    : ["covered negatives, n", "covered positives, p"];
  const centred = { "text-anchor": "middle", "font-size": 14 };
  add(plot, "text", { x: LEFT + width / 2, y: TOP + height + 40, ...centred }, across);
  add(plot, "text", { transform: `translate(12 ${TOP + height / 2}) rotate(-90)`, ...centred }, up);
}

function drawIsometric(parent, layer, level, thickness) {
  const lines = chains(segments(layer.f, layer.heights, level));
  const d = lines.map((line) => `M${line.map(view.pixel).join("L")}`).join("");
  add(parent, "path", { d, ...layer.pen, "stroke-width": thickness, "data-level": level });
  return lines.flat();
}

// Write at the first spot that is inside the frame and clear of other labels, if there is one.
function label(parent, text, spots, fill) {
  const reach = 3.6 * text.length + 3;
  const inside = ([x, y]) =>
    Math.abs(x - LEFT - view.width / 2) < view.width / 2 - reach &&
    Math.abs(y - TOP - view.height / 2) < view.height / 2 - 7;
  const clear = ([x, y]) =>
    view.labels.every(([u, v, other]) => Math.abs(x - u) > reach + other || Math.abs(y - v) > 13);
  const spot = spots.find((one) => inside(one) && clear(one));
  if (!spot) return;
  view.labels.push([...spot, reach]);
  add(parent, "text", { x: spot[0], y: spot[1] + 4, fill, "text-anchor": "middle" }, text);
}

const ratesOf = ({ n, p }) => [n / SETTINGS.model.N, p / SETTINGS.model.P];

function drawModel(parent, words) {
  const { points, cut } = SETTINGS.model;
  const pixels = points.map(ratesOf).map(view.pixel);
  const pen = { fill: "none", stroke: "#222", "stroke-width": 1.8 };
  add(parent, "path", { d: `M${pixels.join("L")}`, ...pen });
  add(parent, "circle", { cx: pixels[cut][0], cy: pixels[cut][1], r: 7, ...pen });
  if (points.length > 200) return;
  view.labels.push(...pixels.map((at) => [...at, 3]));
  pixels.forEach(([x, y], at) => {
    add(parent, "circle", { cx: x, cy: y, r: 3, fill: "#222" });
    const gap = 3.6 * points[at].name.length + 8;
    const spots = [[x - gap, y - 10], [x + gap, y + 10], [x + gap, y], [x - gap, y + 14]];
    if (at && at < points.length - 1 && points[at].text) label(words, points[at].name, spots, "#222");
  });
}

// The step of the model's path that ends nearest to a pixel, if one is near.
function stepNear([x, y]) {
  let best = null, least = 8;
  for (const point of SETTINGS.model?.points.slice(1) ?? []) {
    const [u, v] = view.pixel(ratesOf(point));
    if (Math.hypot(u - x, v - y) < least) [best, least] = [point, Math.hypot(u - x, v - y)];
  }
  return best;
}

function hover(event) {
  const { P, N } = state;
  const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(plot.getScreenCTM().inverse());
  const whole = (share, size) => Math.min(Math.max(Math.round(share * size), 0), size);
  const step = stepNear([at.x, at.y]);
  const n = step ? ratesOf(step)[0] * N : whole((at.x - LEFT) / view.width, N);
  const p = step ? ratesOf(step)[1] * P : whole(1 - (at.y - TOP) / view.height, P);
  const lines = [`p = ${show(p, 9)}, n = ${show(n, 9)} (rates ${show(p / P, 3)}, ${show(n / N, 3)})`];
  view.hover.replaceChildren();
  for (const layer of view.layers) {
    const value = layer.h(p, n);
    if (Number.isFinite(value)) drawIsometric(view.hover, layer, value, 2.5);
    lines.push(`${layer.name}: ${show(value)}${layer.lowerIsBetter ? " (lower is better)" : ""}`);
  }
  if (step) lines.push(`Reached with ${step.name}${step.text && ": "}${step.text}`);
  const [cx, cy] = view.pixel([n / N, p / P]);
  add(view.hover, "circle", { cx, cy, r: 4, fill: "white", stroke: "#222" });
  readout.textContent = lines.join("\n");
}

setUpSpace();
[0, 1].forEach(setUpHeuristic);
document.querySelector("form").onsubmit = (event) => event.preventDefault();
plot.onpointermove = plot.onpointerdown = hover;
draw();
