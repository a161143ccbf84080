// The parts of the viewer that are only text. Users' text goes into text nodes, never into markup.

const KINDS = {
  param: "parameter",
  input: "input",
  table: "table",
  deferred: "deferred table",
  sequence: "sequence",
  scalar: "value",
  effect: "statement",
  output: "output",
};
const ARROWS = { data: "data", setting: "setting", order: "runs after" };
// A sign goes with each colour, for those who can't tell colours apart.
const STATUSES = {
  ran: ["good", "✓"],
  written: ["good", "✓"],
  cached: ["kept", "="],
  up_to_date: ["kept", "="],
  running: ["busy", "▸"],
  would_run: ["warn", "▸"],
  warning: ["warn", "!"],
  failed: ["bad", "✕"],
};
const KEYS = {
  "Drag, Shift + arrows": "Pan",
  "Wheel, pinch, + −": "Zoom",
  "← →": "Select what feeds it, or what it feeds",
  "↑ ↓": "Select the box above or below",
  "/": "Search names, code and columns",
  Enter: "Go to the next match",
  I: "Isolate the selection",
  "0 (zero)": "Fit everything",
  Esc: "Clear",
};

function filled(made, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) made[name] = value;
    else made.setAttribute(name, value);
  }
  for (const child of children.flat()) if (child) made.append(child);
  return made;
}

const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const counted = (count, word, plural = `${word}s`) => `${count.toLocaleString("en")} ${count === 1 ? word : plural}`;
const toneOf = (status) => STATUSES[status]?.[0] ?? "none";
const statusInWords = (status) => `${STATUSES[status]?.[1] ?? "○"} ${status.replaceAll("_", " ")}`;
const statusLine = (found) => (found ? [statusInWords(found.status), found.note].filter(Boolean).join(" · ") : "");

function verdictOf(found) {
  if (!found) return [];
  const lines = [...new Set([found.note, found.reason])].filter(Boolean).map((text) => html("p", {}, text));
  return [html("div", { class: "graph-verdict", "data-tone": toneOf(found.status) }, html("b", {}, statusInWords(found.status)), lines)];
}

function detailsOf(box, verdict, select) {
  const section = (title, ...content) => [html("h4", {}, title), ...content];
  const link = (other) => html("li", {}, html("button", { type: "button", onclick: () => select(other.name) }, other.title));
  const links = (title, others) => (others.length ? section(title, html("ul", { class: "graph-links" }, others.map(link))) : []);
  const close = html("button", { type: "button", "aria-label": "Close", onclick: () => select(null) }, "×");
  const facts = [KINDS[box.kind], "tasks" in box && counted(box.tasks, "task"), `${box.file}:${box.line}`];
  return [
    html("div", {}, html("h3", {}, box.place ?? box.name), close),
    html("small", {}, facts.filter(Boolean).join(" · ")),
    ...(box.comment ? [html("p", {}, box.comment)] : []),
    verdict,
    ...section(box.is_statement ? "Source" : box.kind === "input" ? "First read by" : "Written by", html("pre", {}, box.source)),
    ...links("Fed by", box.inputs.map((arrow) => arrow.tail)),
    ...links("Feeds", box.outputs.map((arrow) => arrow.head)),
    ...(box.table ? section("Columns", ...columnsOf(box.table)) : []),
  ];
}

function columnsOf({ columns, complete }) {
  const rows = columns.map(({ name, type, sources }) =>
    html("li", {}, html("span", {}, type), html("code", {}, name), sources.map((source) => html("small", {}, source))),
  );
  const caveat = rows.length ? "It may have other columns, which aren't known." : "Its columns aren't known.";
  return [...(complete ? [] : [html("p", {}, caveat)]), html("ul", { class: "graph-columns" }, rows)];
}

function legendOf(boxes, arrows, statuses) {
  const entries = (names, items, attribute) =>
    Object.keys(names)
      .filter((kind) => items.some((item) => item.kind === kind))
      .map((kind) => html("span", { [attribute]: kind }, names[kind]));
  const present = [...new Set(boxes.map((box) => statuses.get(box.name)?.status))].filter(Boolean).sort();
  return [
    ...entries(KINDS, boxes, "data-kind"),
    ...entries(ARROWS, arrows, "data-arrow"),
    ...(arrows.some((arrow) => "hue" in arrow.tail) ? [html("span", {}, "a much-used box's arrows share a colour")] : []),
    ...present.map((status) => html("span", { "data-tone": toneOf(status) }, statusInWords(status))),
  ];
}

const helpPanel = () =>
  html("dl", { class: "graph-help", hidden: "" }, Object.entries(KEYS).flatMap(([key, does]) => [html("dt", {}, key), html("dd", {}, does)]));
