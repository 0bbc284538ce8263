"use strict";
// Draws what view.cc describes. Text from the model only ever becomes text nodes.

const byId = (id) => document.getElementById(id);
const model = JSON.parse(byId("model").textContent);
const canvas = byId("canvas");
const MARGIN = 24;
const MAX_LISTED = 200;

const boxes = model.graphs.flatMap((graph) => graph.boxes.map((box) => Object.assign(box, {graph})));
const nodes = boxes.filter((box) => box.op !== undefined);
const timed = nodes.filter((box) => box.ms !== undefined).sort((a, b) => b.ms - a.ms);
const totalMs = timed.reduce((sum, box) => sum + box.ms, 0);
const blocks = model.memory?.blocks ?? [];
const state = {graph: null, selected: null, matches: [], zoom: 1};

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function bytesText(bytes) {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return power ? `${(bytes / 1024 ** power).toFixed(1)} ${"KMG"[power - 1]}iB` : `${bytes} B`;
}
const msText = (ms) => `${ms.toFixed(ms < 10 ? 3 : 1)} ms`;
const timeText = (ms) => `${msText(ms)} · ${(100 * ms / (totalMs || 1)).toFixed(1)}%`;
const typeOf = (value) => value?.planned ?? value?.type ?? "";
// Names differ most at their end.
const tail = (text, length) => (text.length > length ? "…" + text.slice(1 - length) : text);
const head = (text, length) => (text.length > length ? text.slice(0, length - 1) + "…" : text);

// The graph.

function drawBox(box) {
  const [x, y, width, height] = box.frame;
  const text = (kind, row, content) =>
    svg("text", {class: kind, x: kind.includes("right") ? width - 9 : 9, y: row}, content);
  const type = typeOf(box.outputs[0] ?? box.inputs[0]);
  const fused = box.fused_from?.length;
  const hasTime = box.ms !== undefined;
  const lines = box.kind !== "node" ? [
    text("op", 16, tail(box.op ?? box.name, 19)),
    text("type", 31, head(type, 24)),
  ] : [
    text("op", 18, head(box.op + (box.device && ` on ${box.device}`), hasTime ? 19 : 27)),
    hasTime && text("right time", 18, msText(box.ms)),
    text("name", 35, tail(box.name, 35)),
    text("type", 51, head(type, fused ? 24 : 34)),
    fused && text("right fused", 51, `+${fused} fused`),
    hasTime && svg("rect", {class: "heat", x: 4, y: height - 5, height: 3,
                            width: (width - 8) * box.ms / (timed[0].ms || 1)}),
  ];
  box.element = svg("g", {class: `box ${box.kind}`, transform: `translate(${x},${y})`},
                    svg("title", {}, box.name), svg("rect", {class: "frame", width, height, rx: 6}), lines);
  box.element.onclick = () => select(box);
  return box.element;
}

function showGraph(graph) {
  if (state.graph === graph) return;
  state.graph = graph;
  byId("graphs").selectedIndex = model.graphs.indexOf(graph);
  const arrow = svg("marker", {id: "arrow", viewBox: "0 0 8 8", refX: 8, refY: 4, orient: "auto",
                               markerWidth: 7, markerHeight: 7, markerUnits: "userSpaceOnUse"},
                    svg("path", {d: "M0,0L8,4L0,8z"}));
  const viewBox = [-MARGIN, -MARGIN, graph.width + 2 * MARGIN, graph.height + 2 * MARGIN].join(" ");
  const edges = graph.edges.map((edge) => (edge.element = svg("path", {class: "edge", d: edge.path})));
  canvas.replaceChildren(svg("svg", {viewBox}, arrow, edges, graph.boxes.map(drawBox)));
  zoomTo(1);
  if (graph.boxes.length) reveal(graph.boxes.reduce((a, b) => (b.frame[1] < a.frame[1] ? b : a)));
  highlight();
}

// Keeps the point (x, y) of the canvas where it is.
function zoomTo(zoom, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
  zoom = Math.min(3, Math.max(0.02, zoom));
  const ratio = zoom / state.zoom;
  // A drawing that is narrower than the canvas lies in its middle.
  const inset = Math.max(0, (canvas.clientWidth - canvas.firstChild.clientWidth) / 2);
  const left = (canvas.scrollLeft + x - inset) * ratio - x;
  const top = (canvas.scrollTop + y) * ratio - y;
  state.zoom = zoom;
  fill(canvas.firstChild, {width: (state.graph.width + 2 * MARGIN) * zoom,
                           height: (state.graph.height + 2 * MARGIN) * zoom}, []);
  canvas.scrollTo(left, top);
}

function reveal(box) {
  const [x, y, width, height] = box.frame;
  canvas.scrollTo((MARGIN + x + width / 2) * state.zoom - canvas.clientWidth / 2,
                  (MARGIN + y + height / 2) * state.zoom - canvas.clientHeight / 2);
}

function highlight() {
  const {graph, selected} = state;
  const matches = new Set(state.matches);
  const mark = (element, box) => {
    element?.classList.toggle("selected", box === selected);
    element?.classList.toggle("match", matches.has(box));
  };
  for (const box of graph.boxes) mark(box.element, box);
  for (const block of blocks) mark(block.element, model.graphs[0].boxes[block.box]);
  for (const {element, from, to} of graph.edges) {
    element.classList.toggle("selected", [graph.boxes[from], graph.boxes[to]].includes(selected));
  }
}

function select(box) {
  state.selected = box;
  byId("details").replaceChildren(html("div", {}, box ? describe(box) : overview()));
  highlight();
}

function goTo(box) {
  showGraph(box.graph);
  select(box);
  reveal(box);
}

// The side panel.

function row(left, right, action) {
  const element = html(action ? "button" : "div", {class: "row"}, html("span", {}, left),
                       right && html("span", {}, right));
  element.onclick = action;
  return element;
}
const link = (box, right) => row(box.name || box.op || "unnamed", right, () => goTo(box));
const part = (title, rows) => rows.length && html("div", {}, html("h3", {}, title), rows);

function valueRow(value, graph) {
  if (!value) return row("absent");
  const maker = graph?.boxes[value.box];
  const name = value.name || (value.bytes === undefined ? "unnamed" : "constant");
  const notes = [typeOf(value), value.planned && value.planned !== value.type && value.type,
                 value.axes && `axes ${value.axes}`,
                 value.bytes !== undefined && (value.elements || bytesText(value.bytes))];
  return row(name, notes.filter(Boolean).join(" · "), maker && (() => goTo(maker)));
}

// Without the folders that it shares with `base`.
function relativeName(name, base) {
  const [ours, theirs] = [name.split("/"), base.split("/")];
  const shared = ours.findIndex((word, i) => word !== theirs[i]);
  return shared > 1 ? ["…", ...ours.slice(shared)].join("/") : name;
}

function describe(box) {
  const {graph} = box;
  const index = graph.boxes.indexOf(box);
  const readers = graph.edges.filter((edge) => edge.from === index).map((edge) => graph.boxes[edge.to]);
  const placed = graph === model.graphs[0] ? blocks.filter((block) => block.box === index) : [];
  return [
    html("h2", {}, box.op ?? box.kind),
    row(box.name),
    box.origin && row("in the source model", box.origin),
    box.device && row("device", box.device),
    box.ms !== undefined && row("time", timeText(box.ms)),
    box.kind === "idle" && row("No work in a run: a view, or computed with the plan."),
    placed.map((block) => row("in the arena", `${bytesText(block.bytes)} at offset ${block.offset}`)),
    part("Fused into it", (box.fused_from ?? []).map((name) => row(relativeName(name, box.name)))),
    part("Subgraphs", (box.subgraphs ?? []).map((i) => row(model.graphs[i].title, "", () => showGraph(model.graphs[i])))),
    part("Inputs", box.inputs.map((value) => valueRow(value, graph))),
    part("Outputs", box.outputs.map((value) => valueRow(value))),
    part("Read by", readers.map((reader) => link(reader, reader.op ?? reader.kind))),
    part("Attributes", (box.attrs ?? []).map(([name, text]) => row(name, text))),
    part("Model", [row("Back to the overview (Esc)", "", () => select(null))]),
  ].flat();
}

function overview() {
  const operators = new Map();
  for (const {op, ms = 0} of nodes) {
    const sum = operators.get(op) ?? {op, count: 0, ms: 0};
    operators.set(op, {op, count: sum.count + 1, ms: sum.ms + ms});
  }
  const ports = (kind) => model.graphs[0].boxes.filter((box) => box.kind === kind)
    .map((box) => link(box, (box.outputs[0] ?? box.inputs[0]).type));
  return [
    part("Inputs", ports("input")),
    part("Outputs", ports("output")),
    part("Slowest nodes", timed.slice(0, 8).map((box) => link(box, timeText(box.ms)))),
    part("Operators", [...operators.values()].sort((a, b) => b.ms - a.ms || b.count - a.count)
      .map(({op, count, ms}) => row(`${op} × ${count}`, ms && timeText(ms), () => search(op)))),
  ];
}

// Search. Each word must be somewhere in the node's text.

function search(query) {
  byId("search").value = query;
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  state.matches = !words.length ? [] : boxes.filter((box) => {
    box.text ??= [box.name, box.op, box.origin, box.device, box.fused_from ?? [],
                  box.outputs.flatMap((value) => [value.name, value.type, value.planned]),
                  box.inputs.filter((value) => value?.bytes).map((value) => value.name)]
      .flat().join("\n").toLowerCase();
    return words.every((word) => box.text.includes(word));
  });
  const count = state.matches.length;
  const list = html("div", {}, html("h3", {}, count ? `${count} found · Enter for the next` : "Nothing found"),
                    state.matches.slice(0, MAX_LISTED).map((box) => link(box, box.op ?? box.kind)));
  byId("matches").replaceChildren(...(words.length ? [list] : []));
  highlight();
}

function nextMatch(step) {
  const {matches, selected} = state;
  const from = matches.includes(selected) ? matches.indexOf(selected) : Math.min(0, -step);
  if (matches.length) goTo(matches.at((from + step) % matches.length));
}

// The memory plan.

function drawMemory() {
  if (!model.memory) return byId("memory-facts").append("No memory plan: omtool view said why.");
  const {arena_bytes: arena, scratch_bytes: scratch} = model.memory;
  const total = blocks.reduce((sum, block) => sum + block.bytes, 0);
  byId("memory-facts").append(html("b", {}, "Memory plan: "),
    `${bytesText(total)} of tensors share an arena of ${bytesText(arena)}, beside ${bytesText(scratch)}`,
    " of scratch. Steps run to the right, offsets upwards.");
  if (!arena) return;
  const main = model.graphs[0].boxes;
  let steps = 0;
  const stepOf = main.map((box) => (box.kind === "node" ? steps++ : steps));
  const rectangles = blocks.map((block) => {
    const box = main[block.box];
    const value = box.outputs[block.output];
    block.element = svg("rect", {
      x: stepOf[block.box] + 0.5, width: Math.max(0.5, stepOf[block.last] - stepOf[block.box]),
      y: 100 * (1 - (block.offset + block.bytes) / arena), height: 100 * block.bytes / arena,
    }, svg("title", {}, `${value.name || box.name}\n${typeOf(value)}, ${bytesText(block.bytes)}`));
    block.element.onclick = () => goTo(box);
    return block.element;
  });
  byId("memory").append(svg("svg", {viewBox: `0 0 ${steps} 100`, preserveAspectRatio: "none"}, rectangles));
}

function listenForDrags() {
  const CLICK_SLACK = 4;
  let grip = null;
  canvas.onpointerdown = ({clientX: x, clientY: y, pointerType}) => {
    const frame = canvas.getBoundingClientRect();
    const isOnScrollbar = x - frame.left >= canvas.clientWidth || y - frame.top >= canvas.clientHeight;
    const start = {x, y, left: canvas.scrollLeft, top: canvas.scrollTop};
    grip = pointerType === "mouse" && !isOnScrollbar ? start : null;
  };
  canvas.onpointermove = (event) => {
    if (event.buttons !== 1) grip = null;
    if (!grip) return;
    const [dx, dy] = [event.clientX - grip.x, event.clientY - grip.y];
    // With the capture, the drag does not end as a click on the box where it began.
    if (Math.hypot(dx, dy) > CLICK_SLACK) canvas.setPointerCapture(event.pointerId);
    canvas.scrollTo(grip.left - dx, grip.top - dy);
  };
}

function listen() {
  byId("search").oninput = (event) => search(event.target.value);
  byId("search").onkeydown = (event) => {
    if (event.key === "Enter") nextMatch(event.shiftKey ? -1 : 1);
  };
  document.onkeydown = (event) => {
    if (event.key === "Escape") select(null);
    if (event.key !== "/" || event.target === byId("search")) return;
    event.preventDefault();
    byId("search").select();
  };
  byId("zoom-in").onclick = () => zoomTo(state.zoom * 1.3);
  byId("zoom-out").onclick = () => zoomTo(state.zoom / 1.3);
  byId("fit").onclick = () => zoomTo(Math.min(1, canvas.clientWidth / (state.graph.width + 2 * MARGIN)));
  byId("graphs").onchange = (event) => showGraph(model.graphs[event.target.selectedIndex]);
  canvas.addEventListener("wheel", (event) => {
    if (!event.ctrlKey) return;
    event.preventDefault();
    const frame = canvas.getBoundingClientRect();
    zoomTo(state.zoom * Math.exp(-event.deltaY / 400), event.clientX - frame.left, event.clientY - frame.top);
  }, {passive: false});
  listenForDrags();
  window.onhashchange = followLink;
}

// page.html#search=TEXT opens at the first match.
function followLink() {
  search(new URLSearchParams(location.hash.slice(1)).get("search") ?? "");
  nextMatch(1);
}

document.title = byId("title").textContent = model.title;
const sourceNodes = new Set(nodes.flatMap((box) => [box.name, ...box.fused_from]));
byId("facts").textContent = [
  `${nodes.length} nodes, doing the work of ${sourceNodes.size}`,
  `${bytesText(model.weight_bytes)} of weights`,
  timed.length && `${msText(totalMs)} a run`,
].filter(Boolean).join("  ·  ");
fill(byId("graphs"), {}, model.graphs.map((graph) => html("option", {}, graph.title))).hidden = model.graphs.length === 1;
drawMemory();
showGraph(model.graphs[0]);
select(null);
listen();
followLink();
