// The graph viewer. Its data is described in ../description.py.

const READABLE = 0.85; // the zoom at which a large graph opens
const READABLE_WHOLE = 0.72; // worth it to see everything
const MAX_WIDTH = 380;
const HUES = 5;
const MUCH_USED = 4;
const viewers = new WeakMap();

class GraphViewer {
  #boxes = [];
  #arrows = [];
  #shown = [];
  #statuses = new Map();
  #matches = [];
  #selected = null;
  #isolated = null; // the name of the box whose lineage alone is drawn
  #size = { width: 0, height: 0 };
  #moved = false; // by the user, whose view is then kept

  constructor(root, graph, statuses) {
    const button = (text, label, onclick) => html("button", { type: "button", title: label, "aria-label": label, onclick }, text);
    this.search = html("input", { type: "search", placeholder: "Search", "aria-label": "Search the graph", oninput: () => this.#searched() });
    this.count = html("span", { class: "graph-count", role: "status" });
    this.isolate = button("Isolate", "Isolate the selection, with what feeds it and what it feeds", () => this.#toggleIsolation());
    this.help = helpPanel();
    this.sheet = html("div", { class: "graph-sheet" });
    this.map = svg("svg", { class: "graph-map", "aria-hidden": true, onclick: (event) => this.#centre(...d3.pointer(event)) });
    this.empty = html("p", { class: "graph-empty" }, "There is nothing to draw.");
    this.stage = html("div", { class: "graph-stage", tabindex: 0, role: "application", "aria-label": "Graph. Arrow keys select its boxes." }, this.sheet, this.empty, this.map);
    this.details = html("aside", { class: "graph-details", tabindex: 0, "aria-label": "The selected box", hidden: "" });
    this.verdict = html("div");
    this.legend = html("div", { class: "graph-legend", role: "group", "aria-label": "Legend" });
    root.classList.add("graph-viewer");
    root.replaceChildren(
      html("div", { class: "graph-tools" }, this.search, this.count, this.isolate,
        button("−", "Zoom out", () => this.#zoomBy(0.8)),
        button("+", "Zoom in", () => this.#zoomBy(1.25)),
        button("Fit", "Fit everything", () => this.#fit()),
        button("?", "Keys", () => (this.help.hidden = !this.help.hidden))),
      html("div", { class: "graph-body" }, this.stage, this.details, this.help),
      this.legend,
    );
    // In a page that scrolls, the wheel is the page's until the graph has been clicked.
    const takesWheel = (event) => event.ctrlKey || root.matches(":focus-within") || document.documentElement.scrollHeight <= innerHeight;
    this.zoom = d3.zoom().clickDistance(4)
      .filter((event) => (event.type === "wheel" ? takesWheel(event) : !event.button))
      .on("zoom", (event) => this.#zoomed(event));
    d3.select(this.stage).call(this.zoom).on("dblclick.zoom", null);
    this.stage.onclick = ({ target }) => target.closest(".graph-box, .graph-map") || this.#choose(null);
    root.onkeydown = (event) => this.#pressed(event);
    new ResizeObserver(() => (this.#moved ? this.#zoomed({ transform: this.#view }) : this.#open())).observe(this.stage);
    viewers.set(root, this);
    this.setGraph(graph, statuses);
  }

  /** Keeps the pan, the zoom and the selection. */
  setGraph(graph, statuses = {}) {
    const hadFocus = [this.sheet, this.details].some((part) => part.contains(document.activeElement));
    const { scrollTop } = this.details;
    this.#statuses = new Map(Object.entries(statuses));
    this.#boxes = graph.boxes.map((box, id) => ({ ...box, id: `${id}`, inputs: [], outputs: [] }));
    this.#arrows = graph.arrows.map(([tail, head, kind]) => ({ tail: this.#boxes[tail], head: this.#boxes[head], kind }));
    for (const arrow of this.#arrows) {
      arrow.tail.outputs.push(arrow);
      arrow.head.inputs.push(arrow);
    }
    this.#selected = this.#named(this.#selected?.name);
    const isolated = this.#named(this.#isolated);
    if (!isolated || !lineageOf(isolated).has(this.#selected)) this.#isolated = null;
    this.#draw();
    this.#showDetails();
    this.details.scrollTop = scrollTop;
    if (!this.#moved) this.#open();
    if (hadFocus) this.#focus();
  }

  /** Moves nothing, unless these are the first statuses: then each box grows a line. */
  setStatuses(statuses) {
    const grows = !this.#statuses.size;
    this.#statuses = new Map(Object.entries(statuses));
    if (grows && this.#statuses.size) this.#draw();
    else this.#showStatuses();
  }

  /** By name, or nothing by null. */
  select(name) {
    this.#selected = this.#named(name);
    const leaves = this.#isolated && !this.#shown.includes(this.#selected);
    const kept = this.#selected ?? this.#named(this.#isolated);
    this.#showDetails();
    if (leaves) {
      this.#isolated = null;
      this.#draw();
      this.#centre(kept.x + kept.width / 2, kept.y);
    } else this.#highlight();
    if (this.#selected) this.#reveal(this.#selected);
  }

  /** Forgets what the user did, before an unrelated graph. */
  reset() {
    this.search.value = "";
    this.select(null);
    this.#moved = false;
  }

  #named(name) {
    return this.#boxes.find((box) => box.name === name) ?? null;
  }

  #draw() {
    const lineage = this.#isolated && lineageOf(this.#named(this.#isolated));
    const [boxes, arrows] = [this.#boxes, this.#arrows].map((all) => (lineage ? all.filter((each) => lineage.has(each)) : all));
    const arranged = () => {
      sizeBoxes(boxes, this.#statuses, textMeasure(this.sheet));
      return layOut(boxes, arrows);
    };
    markCut(boxes, arrows);
    try {
      this.#size = arranged();
    } catch {
      // Dagre's recursion can't follow a path of thousands of boxes. With no arrows to route, they make one list.
      for (const arrow of arrows) arrow.isCut = true;
      this.#size = arranged();
    }
    this.#shown = boxes;
    // Neighbours get different colours.
    const hubs = boxes.filter((box) => box.leaving.length >= MUCH_USED && box.leaving[0].kind === "data");
    for (const box of boxes) delete box.hue;
    hubs.sort((a, b) => a.y - b.y).forEach((box, index) => (box.hue = index % HUES));
    this.sheet.replaceChildren(
      svg("svg", { width: 1, height: 1, "aria-hidden": true }, arrows.map(arrowElement)),
      html("div", {}, boxes.map((box) => boxElement(box, () => this.#choose(box.name)))),
    );
    const { width, height } = this.#size;
    const scale = Math.min(150 / width, 120 / height);
    const outlines = boxes.map((box) => `M${box.x} ${box.y - box.height / 2}h${box.width}v${box.height}h${-box.width}z`);
    this.map.replaceChildren(svg("path", { d: outlines.join("") }), svg("rect"));
    filled(this.map, { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none", width: Math.max(30, width * scale), height: Math.max(20, height * scale) }, []);
    this.empty.hidden = boxes.length > 0;
    this.#showStatuses();
    this.#highlight();
    this.#zoomed({ transform: this.#view });
  }

  #showStatuses() {
    for (const { name, element } of this.#shown) {
      const found = this.#statuses.get(name);
      if (element.lastChild.textContent === statusLine(found)) continue;
      element.lastChild.textContent = statusLine(found);
      element.dataset.tone = toneOf(found?.status);
    }
    replaceIfChanged(this.verdict, verdictOf(this.#statuses.get(this.#selected?.name)));
    replaceIfChanged(this.legend, legendOf(this.#boxes, this.#arrows, this.#statuses));
  }

  #showDetails() {
    const box = this.#selected;
    this.details.hidden = !box;
    this.verdict.replaceChildren(...verdictOf(this.#statuses.get(box?.name)));
    this.details.replaceChildren(...(box ? detailsOf(box, this.verdict, (name) => this.#choose(name)) : []));
    this.details.scrollTop = 0;
  }

  #highlight() {
    const query = this.search.value.trim().toLowerCase();
    this.#matches = query ? matching(this.#boxes, query) : [];
    const [related, matches] = [this.#selected ? lineageOf(this.#selected) : new Set(), new Set(this.#matches)];
    for (const each of [...this.#boxes, ...this.#arrows]) each.element?.classList.toggle("related", related.has(each));
    for (const box of this.#shown) {
      box.element.classList.toggle("match", matches.has(box));
      box.element.setAttribute("aria-current", box === this.#selected);
    }
    this.sheet.classList.toggle("narrowed", Boolean(this.#selected || query));
    const place = this.#matches.indexOf(this.#selected) + 1;
    const found = place ? `${place} of ${matches.size}` : counted(matches.size, "match", "matches");
    const all = (this.#isolated ? `${this.#shown.length} of ` : "") + counted(this.#boxes.length, "node");
    this.count.textContent = query ? found : all;
    this.count.classList.toggle("searching", Boolean(query));
    this.isolate.disabled = !this.#selected;
    this.isolate.setAttribute("aria-pressed", Boolean(this.#isolated));
  }

  #choose(name) {
    this.select(name);
    this.#focus();
  }

  #focus() {
    (this.#selected?.element ?? this.stage).focus({ preventScroll: true });
  }

  #searched() {
    this.select(null);
    if (this.#matches.length) this.#reveal(this.#matches[0]);
  }

  #toggleIsolation() {
    if (!this.#selected) return;
    this.#isolated = this.#isolated ? null : this.#selected.name;
    this.#draw();
    this.#open();
    this.#reveal(this.#selected);
    this.#focus();
  }

  #pressed(event) {
    const { key, target, shiftKey } = event;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const direction = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[key];
    if (key === "Escape") {
      this.help.hidden = true;
      this.search.value = "";
      this.#choose(null);
    } else if (target === this.search) {
      if (key !== "Enter" || !this.#matches.length) return;
      const place = this.#matches.indexOf(this.#selected);
      this.select(this.#matches.at((shiftKey ? Math.max(place, 0) - 1 : place + 1) % this.#matches.length).name);
    } else if (direction && this.stage.contains(target)) {
      if (shiftKey) this.#move("translateBy", ...direction.map((sign) => (-80 * sign) / this.#view.k));
      else this.#choose((this.#selected ? neighbourOf(this.#selected, this.#shown, direction) : this.#shown[0])?.name);
    } else if (key === "/") this.search.select();
    else if (key === "+" || key === "=") this.#zoomBy(1.25);
    else if (key === "-") this.#zoomBy(0.8);
    else if (key === "0") this.#fit();
    else if (key.toLowerCase() === "i") this.#toggleIsolation();
    else if (key === "?") this.help.hidden = !this.help.hidden;
    else return;
    event.preventDefault();
  }

  get #view() {
    return d3.zoomTransform(this.stage);
  }

  get #fitting() {
    return Math.min(1.1, this.stage.clientWidth / this.#size.width, this.stage.clientHeight / this.#size.height);
  }

  #move(how, ...values) {
    this.#moved = true;
    d3.select(this.stage).call(this.zoom[how], ...values);
  }

  #zoomBy(factor) {
    this.#move("scaleBy", factor);
  }

  /** As nearly as it can without showing more than a margin beyond the drawing. */
  #centre(x, y) {
    const within = (at, room, size) => (size <= room ? size / 2 : Math.max(room / 2, Math.min(size - room / 2, at)));
    const [width, height] = [this.stage.clientWidth / this.#view.k, this.stage.clientHeight / this.#view.k];
    this.#move("translateTo", within(x, width, this.#size.width), within(y, height, this.#size.height));
  }

  #fit() {
    this.#move("scaleTo", this.#fitting);
    this.#centre(this.#size.width / 2, this.#size.height / 2);
  }

  /** All of it if that can be read. Otherwise the selection, the first failure, or a well-filled part near the start. */
  #open() {
    const scale = this.#fitting >= READABLE_WHOLE ? this.#fitting : READABLE;
    const withStatus = (status) => this.#shown.find((box) => this.#statuses.get(box.name)?.status === status);
    const [width, height] = [this.stage.clientWidth / scale, this.stage.clientHeight / scale];
    const start = (room, size, wanted) => (size <= room ? (size - room) / 2 : Math.max(0, Math.min(size - room, wanted)));
    const at = (x, y) => ({ x: start(width, this.#size.width, x), y: start(height, this.#size.height, y) });
    const box = this.#selected ?? withStatus("failed") ?? withStatus("running");
    const corners = box
      ? [at(box.x + (box.width - width) / 2, box.y - height / 2)]
      : this.#shown.map((each) => at(each.x - (each.column.indent ?? 0) - MARGIN, each.y - each.height / 2 - MARGIN));
    const holds = ({ x, y }, each) => each.x >= x && each.x + each.width <= x + width && each.y >= y && each.y <= y + height;
    for (const corner of corners) corner.count = this.#shown.filter((each) => holds(corner, each)).length;
    const most = Math.max(...corners.map(({ count }) => count));
    const [best] = corners.filter(({ count }) => count >= 0.6 * most).sort((a, b) => a.x - b.x || a.y - b.y);
    if (best) d3.select(this.stage).call(this.zoom.transform, d3.zoomIdentity.scale(scale).translate(-best.x, -best.y));
  }

  #reveal(box) {
    this.#moved = true;
    const isSmall = this.#view.k < 0.5;
    if (isSmall) this.#move("scaleTo", READABLE);
    const [left, top] = this.#view.apply([box.x, box.y - box.height / 2]);
    const [right, bottom] = this.#view.apply([box.x + box.width, box.y + box.height / 2]);
    const isHidden = left < 0 || top < 0 || right > this.stage.clientWidth || bottom > this.stage.clientHeight;
    if (isSmall || isHidden) this.#centre(box.x + box.width / 2, box.y);
  }

  #zoomed({ transform: { x, y, k }, sourceEvent }) {
    this.#moved ||= Boolean(sourceEvent);
    this.zoom.scaleExtent([Math.min(0.3, this.#fitting), 3]);
    this.sheet.style.transform = `translate(${x}px, ${y}px) scale(${k})`;
    const seen = { x: -x / k, y: -y / k, width: this.stage.clientWidth / k, height: this.stage.clientHeight / k };
    const seesAll = seen.x < MARGIN && seen.y < MARGIN && seen.x + seen.width > this.#size.width - MARGIN && seen.y + seen.height > this.#size.height - MARGIN;
    this.map.toggleAttribute("hidden", seesAll || !this.#shown.length);
    filled(this.map.lastChild, seen, []);
  }
}

/** Text that is replaced loses the reader's selection in it. */
function replaceIfChanged(parent, children) {
  if (parent.textContent !== children.map((child) => child.textContent).join("")) parent.replaceChildren(...children);
}

/** Widths in the fonts that this browser really has. */
function textMeasure(element) {
  const [style, canvas] = [getComputedStyle(element), html("canvas").getContext("2d")];
  return (text, isTitle) => {
    canvas.font = isTitle ? `600 13px ${style.getPropertyValue("--mono")}` : `12px ${style.getPropertyValue("--sans")}`;
    return canvas.measureText(text).width;
  };
}

function sizeBoxes(boxes, statuses, measure) {
  for (const box of boxes) {
    const uses = box.outputs.some((arrow) => arrow.isCut) && counted(box.outputs.length, "use");
    box.label = box.module && !box.place && box.kind !== "effect" ? `${box.module}.${box.title}` : box.title;
    box.small = [box.caption, "tasks" in box && counted(box.tasks, "task"), uses].filter(Boolean).join(" · ");
    // A status will change, and the box must not.
    const status = statuses.size ? Math.max(130, Math.min(220, measure(statusLine(statuses.get(box.name))))) : 0;
    box.wanted = Math.min(MAX_WIDTH, Math.ceil(Math.max(measure(box.label, true), measure(box.small), status)) + 28);
    box.height = Math.max(statuses.size ? 62 : 46, heightForArrows(box));
  }
}

function boxElement(box, onclick) {
  const near = (isNear) => () => [...box.inputs, ...box.outputs].forEach((arrow) => arrow.element?.classList.toggle("near", isNear));
  const attributes = { type: "button", class: "graph-box", tabindex: -1, "data-kind": box.kind, "data-name": box.name };
  box.element = html("button", { ...attributes, onclick, onpointerenter: near(true), onpointerleave: near(false) },
    html("span", { class: "graph-title" }, box.label),
    html("span", { class: "graph-caption" }, box.small),
    html("span", { class: "graph-status" }));
  box.element.style.cssText = `left: ${box.x}px; top: ${box.y - box.height / 2}px; width: ${box.width}px; height: ${box.height}px`;
  return box.element;
}

function arrowElement(arrow) {
  const { tail, head, path, kind } = arrow;
  const { y } = arrow.stops.at(-1);
  arrow.element = svg("g", { class: "graph-arrow", "data-arrow": kind, "data-hue": tail.hue ?? "" },
    svg("title", {}, `${tail.title} → ${head.title}`),
    tail.leaving.length < 20 && svg("path", { class: "casing", d: path }), // a gap in what it crosses
    svg("path", { class: "line", d: path }),
    svg("path", { class: "tip", d: `M${head.x} ${y}l${-TIP} -3.5v7z` }),
    arrow.isCut && svg("text", { x: head.x - 27, y: y + 4 }, tail.title));
  return arrow.element;
}

/** The box, all that feeds it and all that it feeds, with the arrows on the way. */
function lineageOf(start) {
  const found = new Set();
  for (const [side, end] of [["inputs", "tail"], ["outputs", "head"]]) {
    const reached = new Set([start]);
    for (const box of reached) {
      found.add(box);
      for (const arrow of box[side]) {
        found.add(arrow);
        reached.add(arrow[end]);
      }
    }
  }
  return found;
}

/** The best first: the very name, then part of a name, then a column, code or a comment. */
function matching(boxes, query) {
  const has = (text) => text.toLowerCase().includes(query);
  const tests = [
    (box) => [box.name, box.title].some((name) => name.toLowerCase() === query),
    (box) => has(box.name),
    (box) => box.is_statement && (has(box.source) || has(box.comment) || box.table?.columns.some(({ name }) => has(name))),
  ];
  return [...new Set(tests.flatMap((test) => boxes.filter(test)))];
}

function neighbourOf(box, shown, [across, down]) {
  const linked = new Set(across < 0 ? box.inputs.map((arrow) => arrow.tail) : box.outputs.map((arrow) => arrow.head));
  const choices = shown.filter((other) => (down ? other.column === box.column && (other.y - box.y) * down > 0 : linked.has(other)));
  const distance = (other) => Math.hypot(other.x - box.x, other.y - box.y);
  return choices.sort((a, b) => distance(a) - distance(b))[0] ?? box;
}

globalThis.PyPlyneGraph = {
  mount: (root, graph, statuses) => new GraphViewer(root, graph, statuses),
  of: (root) => viewers.get(root),
};
for (const data of document.querySelectorAll(".graph-viewer > script")) {
  const { graph, statuses } = JSON.parse(data.textContent);
  const viewer = PyPlyneGraph.mount(data.parentElement, graph, statuses);
  if (document.body.matches(".graph-page")) viewer.stage.focus({ focusVisible: false }); // so that its keys work at once
}
