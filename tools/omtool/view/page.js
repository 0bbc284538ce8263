"use strict";
// Draws what view.cc describes and picture.cc places. Text from the model only ever becomes text nodes.

const byId = (id) => document.getElementById(id);
const model = JSON.parse(byId("model").textContent);
const canvas = byId("canvas");
const MARGIN = 24;
const MAX_LISTED = 200;
const MIN_SERIES = 4;
const STUB_HEIGHT = 17;
const BAR_HEIGHT = 24;

const boxes = model.graphs.flatMap((graph) => {
  for (const block of graph.blocks) Object.assign(block, {shown: 0, members: []});
  graph.boxes.forEach((box, index) => {
    Object.assign(box, {graph, index, readers: new Set(), block: graph.blocks[box.block]});
    box.block?.members.push(box);
    for (const value of box.inputs) graph.boxes[value?.box]?.readers.add(box);
  });
  return graph.boxes;
});
const nodes = boxes.filter((box) => box.op !== undefined);
const timed = nodes.filter((box) => box.ms !== undefined).sort((a, b) => b.ms - a.ms);
const totalMs = timed.reduce((sum, box) => sum + box.ms, 0);
const tensors = model.memory?.blocks ?? [];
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
// The sizes matter more than the names of free dims: "batch_size" may become "bs".
const initials = (name) => name.split("_").map((word) => word[0]).join("");
const shortType = (type, length) =>
  head(type.length > length ? type.replace(/(?<=\[.*)[a-z]\w{3,}(?![\w(])/gi, initials) : type, length);

// The graph.

const isShown = (box) => box.frame && (!box.block || box.instance === box.block.shown);

// In place of edges: what a box reads from far away, or gives to it.
function drawStubs(box, stubs = [], rows, top, arrow) {
  const width = box.frame[2];
  return stubs.slice(0, rows).map((stub, i) => {
    const stands = i === rows - 1 ? stubs.slice(i) : [stub];
    const target = stands.length > 1 ? box : box.graph.boxes[stub.box];
    const count = stub.readers > 1 ? ` · ${stub.readers} readers` : "";
    const {name} = stub;
    const label = stands.length > 1 ? `${stands.length} more` : tail(name, width / 6.5 - 5 - count.length) + count;
    stub.element = svg("g", {class: target.op ? "stub" : "stub port", transform: `translate(5,${top + i * STUB_HEIGHT})`},
                       svg("title", {}, name), svg("rect", {width: width - 10, height: STUB_HEIGHT - 2, rx: 7}),
                       svg("text", {x: 6, y: 11}, `${arrow} ${label}`));
    stub.element.onclick = (event) => {
      event.stopPropagation();
      if (target.frame) goTo(stub.readers > 1 ? box : target);
      else select(target);
    };
    return stub.element;
  });
}

function drawBox(box) {
  const [x, y, width, height] = box.frame;
  const [above, below] = box.stub_rows ?? [0, 0];
  const text = (kind, row, content) =>
    svg("text", {class: kind, x: kind.includes("right") ? width - 9 : 9, y: above * STUB_HEIGHT + row}, content);
  const type = typeOf(box.outputs[0] ?? box.inputs[0]);
  const fused = box.fused_from?.length;
  const hasTime = box.ms !== undefined;
  const lines = box.kind !== "node" ? [
    text("op", 16, tail(box.op ?? box.name, 19)),
    text("type", 31, shortType(type, 24)),
  ] : [
    text("op", 18, head(box.op + (box.device && ` on ${box.device}`), hasTime ? 19 : 27)),
    hasTime && text("right time", 18, msText(box.ms)),
    text("name", 35, tail(box.name, 35)),
    text("type", 51, shortType(type, fused ? 24 : 34)),
    fused && text("right fused", 51, `+${fused} fused`),
    hasTime && svg("rect", {class: "heat", x: 4, y: height - 5, height: 3,
                            width: (width - 8) * box.ms / (timed[0].ms || 1)}),
  ];
  box.element = svg("g", {class: `box ${box.kind}`, transform: `translate(${x},${y})`},
                    svg("title", {}, box.name), svg("rect", {class: "frame", width, height, rx: 6}), lines,
                    drawStubs(box, box.above, above, 4, "←"),
                    drawStubs(box, box.below, below, height - below * STUB_HEIGHT - 3, "→"));
  box.element.onclick = () => select(box);
  return box.element;
}

// The sheets that lie behind a repeated block, and the bar that steps through its instances.
function drawBlock(block) {
  const members = block.members.filter(isShown);
  const span = (axis) => [Math.min(...members.map(({frame}) => frame[axis])),
                          Math.max(...members.map(({frame}) => frame[axis] + frame[axis + 2]))];
  const [[left, right], [top, bottom]] = [span(0), span(1)];
  const [x, y, width, height] = [left - 36, top - 40, right - left + 72, bottom - top + 54];
  const sheets = [6, 3, 0].map((d) => svg("rect", {class: "sheet", x: x + d, y: y + d, width, height, rx: 6}));
  const step = (by, at, sign) => {
    const button = svg("g", {class: "step", transform: `translate(${at},2)`},
                       svg("rect", {width: 24, height: BAR_HEIGHT - 4, rx: 4}), svg("text", {x: 12, y: 14}, sign));
    button.onclick = () => stepBlock(block, by);
    return button;
  };
  const ms = members.reduce((sum, box) => sum + (box.ms ?? 0), 0);
  const bar = svg("g", {class: "block", transform: `translate(${x},${y})`},
                  svg("rect", {class: "bar", width, height: BAR_HEIGHT, rx: 6}), step(-1, 3, "‹"), step(1, 30, "›"),
                  svg("text", {x: 62, y: 16}, `block ${block.shown + 1} of ${block.count}${ms ? ` · ${msText(ms)}` : ""}`));
  return [svg("g", {class: "block"}, sheets), bar];
}

function stepBlock(block, by) {
  block.shown = (block.shown + by + block.count) % block.count;
  drawGraph();
  const {selected} = state;
  select(selected?.block === block ? block.members.find((box) => box.twin === selected.twin && isShown(box)) : selected);
}

function drawGraph() {
  const {graph} = state;
  const arrow = svg("marker", {id: "arrow", viewBox: "0 0 8 8", refX: 8, refY: 4, orient: "auto",
                               markerWidth: 7, markerHeight: 7, markerUnits: "userSpaceOnUse"},
                    svg("path", {d: "M0,0L8,4L0,8z"}));
  const edges = graph.edges.map((edge) => (edge.element = svg("path", {class: "edge", d: edge.path})));
  const blocks = graph.blocks.map(drawBlock);
  canvas.firstChild.replaceChildren(svg("g", {}, arrow, blocks.map(([sheets]) => sheets), edges,
                                        blocks.map(([, bar]) => bar), graph.boxes.filter(isShown).map(drawBox)));
}

function showGraph(graph) {
  if (state.graph === graph) return;
  state.graph = graph;
  byId("graphs").selectedIndex = model.graphs.indexOf(graph);
  const viewBox = [-MARGIN, -MARGIN, graph.width + 2 * MARGIN, graph.height + 2 * MARGIN].join(" ");
  canvas.replaceChildren(svg("svg", {viewBox}));
  drawGraph();
  // Text stays legible, even if a part of a wide graph is then out of sight.
  zoomTo(Math.max(0.75, widthZoom()));
  const shown = graph.boxes.filter(isShown);
  // The view opens at the top, above the largest block if there is one.
  const [largest] = [...graph.blocks].sort((a, b) => b.members.length - a.members.length);
  const [first] = (largest?.members.filter(isShown) ?? shown).sort((a, b) => a.frame[1] - b.frame[1]);
  if (first) reveal(first);
  canvas.scrollTop = 0;
  highlight();
}

const widthZoom = () => Math.min(1, canvas.clientWidth / (state.graph.width + 2 * MARGIN));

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
  for (const box of graph.boxes.filter(isShown)) {
    mark(box.element, box);
    for (const stub of [...box.above ?? [], ...box.below ?? []]) mark(stub.element, graph.boxes[stub.box]);
  }
  for (const tensor of tensors) mark(tensor.element, model.graphs[0].boxes[tensor.box]);
  const end = selected?.graph === graph ? selected.twin ?? selected.index : null;
  for (const {element, from, to} of graph.edges) element.classList.toggle("selected", [from, to].includes(end));
}

function select(box) {
  state.selected = box;
  byId("details").replaceChildren(html("div", {}, box ? describe(box) : overview()));
  highlight();
}

function goTo(box) {
  showGraph(box.graph);
  // An input or output that has no frame is a stub of another box.
  const host = box.frame ? box : box.graph.boxes[(box.below ?? box.above)[0].box];
  if (host.block && !isShown(host)) {
    host.block.shown = host.instance;
    drawGraph();
  }
  select(box);
  if (host.frame) reveal(host);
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

// Links to boxes. Those whose names differ only in their numbers share a row that opens.
function series(list, noteOf) {
  const groups = new Map();
  for (const box of list) {
    const key = JSON.stringify([box.name.replace(/\d+/g, "#"), noteOf(box)]);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(box);
  }
  return [...groups].flatMap(([key, group]) => {
    const [pattern, note] = JSON.parse(key);
    if (group.length < MIN_SERIES) return group.map((box) => link(box, note));
    return html("details", {}, html("summary", {class: "row"}, html("span", {}, `${pattern} × ${group.length}`),
                                     html("span", {}, note)),
                group.map((box) => link(box)));
  });
}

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
  const {graph, index} = box;
  const readers = [...box.readers];
  const placed = graph === model.graphs[0] ? tensors.filter((tensor) => tensor.box === index) : [];
  return [
    html("h2", {}, box.op ?? box.kind),
    row(box.name),
    box.block && row("repeated block", `${box.instance + 1} of ${box.block.count} · [ and ] step`),
    box.origin && row("in the source model", box.origin),
    box.device && row("device", box.device),
    box.ms !== undefined && row("time", timeText(box.ms)),
    box.kind === "idle" && row("No work in a run: a view, or computed with the plan."),
    placed.map(({bytes, offset}) => row("in the arena", `${bytesText(bytes)} at offset ${offset}`)),
    part("Fused into it", (box.fused_from ?? []).map((name) => row(relativeName(name, box.name)))),
    part("Subgraphs", (box.subgraphs ?? []).map((i) => row(model.graphs[i].title, "", () => showGraph(model.graphs[i])))),
    part("Inputs", box.inputs.map((value) => valueRow(value, graph))),
    part("Outputs", box.outputs.map((value) => valueRow(value))),
    part("Read by", series(readers, (reader) => reader.op ?? reader.kind)),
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
  const ports = (kind) => series(model.graphs[0].boxes.filter((box) => box.kind === kind),
                                 (box) => (box.outputs[0] ?? box.inputs[0]).type);
  const repeats = model.graphs.flatMap((graph) => graph.blocks).map(({members, count}) => {
    const ms = members.reduce((sum, box) => sum + (box.ms ?? 0), 0);
    return row(`${members.length / count} nodes × ${count}`, ms && timeText(ms), () => goTo(members.find(isShown)));
  });
  return [
    part("Inputs", ports("input")),
    part("Outputs", ports("output")),
    part("Repeated blocks", repeats),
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
  const total = tensors.reduce((sum, tensor) => sum + tensor.bytes, 0);
  byId("memory-facts").append(html("b", {}, "Memory plan: "),
    `${bytesText(total)} of tensors share an arena of ${bytesText(arena)}, beside ${bytesText(scratch)}`,
    " of scratch. Steps run to the right, offsets upwards.");
  if (!arena) return;
  const main = model.graphs[0].boxes;
  let steps = 0;
  const stepOf = main.map((box) => (box.kind === "node" ? steps++ : steps));
  const rectangles = tensors.map((tensor) => {
    const box = main[tensor.box];
    const value = box.outputs[tensor.output];
    tensor.element = svg("rect", {
      x: stepOf[tensor.box] + 0.5, width: Math.max(0.5, stepOf[tensor.last] - stepOf[tensor.box]),
      y: 100 * (1 - (tensor.offset + tensor.bytes) / arena), height: 100 * tensor.bytes / arena,
    }, svg("title", {}, `${value.name || box.name}\n${typeOf(value)}, ${bytesText(tensor.bytes)}`));
    tensor.element.onclick = () => goTo(box);
    return tensor.element;
  });
  byId("memory").append(svg("svg", {viewBox: `0 0 ${steps} 100`, preserveAspectRatio: "none"}, rectangles));
  // A white outline would hide a tensor that is about a pixel wide.
  byId("memory").firstChild.classList.toggle("dense", steps > byId("memory").clientWidth / 3);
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
    if (event.target === byId("search")) return;
    const block = state.selected?.block ?? state.graph.blocks[0];
    const by = {"[": -1, "]": 1}[event.key];
    if (by && state.graph.blocks.includes(block)) stepBlock(block, by);
    if (event.key !== "/") return;
    event.preventDefault();
    byId("search").select();
  };
  byId("zoom-in").onclick = () => zoomTo(state.zoom * 1.3);
  byId("zoom-out").onclick = () => zoomTo(state.zoom / 1.3);
  byId("fit").onclick = () => zoomTo(widthZoom());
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
