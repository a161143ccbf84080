// Where boxes and arrows go. Dagre orders each column and gives the heights; arrows get their own ends and lanes here.

// An arrow that is cut starts at its source's name, beside its head.
const MAX_SETTING_ARROWS = 5; // from one box: more would hide the flow of data
const MAX_CROSSED = 1500; // columns, by all arrows together: layout time grows with them
const QUICK_LAYOUT_BOXES = 250;
const MARGIN = 24;
const TIP = 7;
const LABEL_HEIGHT = 14;

/** After `markCut`. Gives each box `x` and `y` (its left and middle) and each arrow its `path`. Returns the drawing's size. */
function layOut(boxes, arrows) {
  const routed = arrows.filter((arrow) => !arrow.isCut);
  const graph = new dagre.graphlib.Graph().setGraph({
    rankdir: "LR",
    nodesep: 14,
    edgesep: 9,
    ranker: boxes.length > QUICK_LAYOUT_BOXES ? "tight-tree" : "network-simplex",
  });
  for (const box of boxes) graph.setNode(box.id, { width: 10, height: box.height });
  for (const arrow of routed) graph.setEdge(arrow.tail.id, arrow.head.id, { weight: arrow.kind === "data" ? 2 : 1 });
  dagre.layout(graph);

  // Dagre has no preference, but a reader expects what is written first at the top.
  const middle = graph.graph().height / 2;
  const slope = boxes.reduce((sum, box, index) => sum + (index - (boxes.length - 1) / 2) * graph.node(box.id).y, 0);
  const placed = (y) => MARGIN + (slope < 0 ? 2 * middle - y : y);

  const centres = [...new Set(boxes.map((box) => graph.node(box.id).x))].sort((a, b) => a - b);
  const columnAt = new Map(centres.map((x) => [x, { width: 0, gap: 44 }]));
  const columns = [...columnAt.values()];
  for (const box of boxes) {
    const { x, y } = graph.node(box.id);
    Object.assign(box, { y: placed(y), column: columnAt.get(x), leaving: [], entering: [] });
    box.column.width = Math.max(box.column.width, box.wanted);
  }
  for (const arrow of arrows) {
    const points = arrow.isCut ? [] : graph.edge(arrow.tail.id, arrow.head.id).points.slice(1, -1);
    const crossed = points.filter(({ x }) => columnAt.has(x)).map(({ x, y }) => ({ column: columnAt.get(x), y: placed(y) }));
    arrow.stops = [arrow.isCut ? arrow.head : arrow.tail, ...crossed, arrow.head].map(({ column, y }) => ({ column, y }));
    arrow.head.entering.push(arrow);
    if (!arrow.isCut) arrow.tail.leaving.push(arrow);
  }
  for (const box of boxes) {
    spread(box, box.leaving, 0, 1);
    spread(box, box.entering, -1, -2);
  }
  for (const { stops, isCut, head, tail } of arrows) {
    if (isCut) head.column.indent = Math.max(head.column.indent ?? 0, 7.3 * tail.title.length + 30);
    // Steep arrows need more room between columns to be told apart.
    else stops.slice(1).forEach(({ y }, index) => {
      const { column, y: from } = stops[index];
      column.gap = Math.max(column.gap, Math.min(300, 36 + 0.22 * Math.abs(y - from)));
    });
  }
  let right = MARGIN;
  for (const column of columns) {
    column.x = right + (column.indent ?? 0);
    right = column.x + column.width + column.gap;
  }
  for (const box of boxes) Object.assign(box, { x: box.column.x, width: box.column.width });
  for (const arrow of arrows) arrow.path = pathOf(arrow);
  const lowest = arrows.flatMap((arrow) => arrow.stops).concat(boxes).reduce((y, each) => Math.max(y, each.y + (each.height ?? 0) / 2), 0);
  return { width: right - (columns.at(-1)?.gap ?? 0) + MARGIN, height: lowest + MARGIN };
}

function markCut(boxes, all) {
  const uses = new Map(boxes.map((box) => [box, 0]));
  for (const { tail, head } of all) for (const box of [tail, head]) uses.set(box, uses.get(box) + 1);
  for (const arrow of all) arrow.isCut = arrow.kind === "setting" && uses.get(arrow.tail) > MAX_SETTING_ARROWS;
  const arrows = all.filter((arrow) => !arrow.isCut);
  const rank = new Map(boxes.map((box) => [box, 0]));
  for (const { tail, head } of arrows) rank.set(head, Math.max(rank.get(head), rank.get(tail) + 1));
  // A source with one use is drawn next to it.
  const crossed = (arrow) => (uses.get(arrow.tail) > 1 ? rank.get(arrow.head) - rank.get(arrow.tail) - 1 : 0);
  let excess = arrows.reduce((sum, arrow) => sum + crossed(arrow), -MAX_CROSSED);
  for (const arrow of arrows.toSorted((a, b) => crossed(b) - crossed(a))) {
    arrow.isCut = excess > 0;
    excess -= crossed(arrow);
  }
}

/** What the ends of a box's arrows need. */
function heightForArrows(box) {
  const [entering, leaving] = [box.inputs.length, box.outputs.filter((arrow) => !arrow.isCut).length];
  const labels = box.inputs.some((arrow) => arrow.isCut) ? LABEL_HEIGHT * entering : 0;
  return 8 + Math.max(labels, Math.min(100, 6 * Math.max(entering, leaving)));
}

/** Gives the arrows on one side of a box an end each, in the order of where they go. */
function spread(box, arrows, end, next) {
  const step = Math.min(arrows.some((arrow) => arrow.isCut) ? LABEL_HEIGHT : 9, (box.height - 8) / arrows.length);
  arrows.sort((a, b) => a.stops.at(next).y - b.stops.at(next).y);
  arrows.forEach((arrow, index) => (arrow.stops.at(end).y = box.y + (index - (arrows.length - 1) / 2) * step));
}

function pathOf({ stops, isCut, head }) {
  if (isCut) return `M${head.x - 24} ${stops.at(-1).y}H${head.x - TIP}`;
  let path = `M${stops[0].column.x + stops[0].column.width} ${stops[0].y}`;
  stops.slice(1).forEach(({ column, y }, index) => {
    const last = stops[index];
    const [from, to] = [last.column.x + last.column.width, column.x - (column.indent ?? 0) - TIP];
    const bend = 0.4 * (to - from);
    path += `H${from}C${from + bend} ${last.y} ${to - bend} ${y} ${to} ${y}`;
  });
  return `${path}H${head.x - TIP}`;
}
