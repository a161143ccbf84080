const $ = (id) => document.getElementById(id);
const examples = await (await fetch("examples.json")).json();
const worker = new Worker("worker.js", { type: "module" });

let busy = false;
let outdated = false;
let colours = new Map(); // a line's text -> its tokens, so that lines keep their colours while another is typed

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

const spans = (tokens) => tokens.map(([kind, text]) => element("span", kind, text));

function paint(faultyLines = []) {
  const rows = $("source").value.split("\n").map((line, index) =>
    element("div", faultyLines.includes(index + 1) ? "faulty" : "", ...spans(colours.get(line) ?? [["", line]])),
  );
  $("painted").replaceChildren(...rows);
}

// One request at a time: keystrokes that come meanwhile are covered by the next.
function update() {
  document.body.dataset.state = "busy";
  outdated = busy;
  if (busy) return;
  busy = true;
  worker.postMessage({ ...examples[$("examples").value], source: $("source").value, columns: $("columns").checked });
}

function jumpTo({ line, column }) {
  const lines = $("source").value.split("\n");
  const before = [...lines.slice(0, line - 1), [...lines[line - 1]].slice(0, column - 1).join("")].join("\n");
  $("source").focus();
  $("source").setSelectionRange(before.length, before.length);
  $("painted").children[line - 1].scrollIntoView({ block: "nearest" });
}

function showDiagnostics(diagnostics) {
  const buttons = diagnostics.map((diagnostic) => {
    const button = element("button", diagnostic.severity, diagnostic.display);
    if (diagnostic.line) button.onclick = () => jumpTo(diagnostic);
    return button;
  });
  $("diagnostics").replaceChildren(...buttons);
  $("status").textContent = `${buttons.length || "no"} problem${buttons.length === 1 ? "" : "s"}`;
}

function showGraph(svg) {
  const picture = new DOMParser().parseFromString(svg, "image/svg+xml").documentElement;
  picture.querySelectorAll("title").forEach((title) => title.remove()); // they would hide the tooltips
  $("graph").replaceChildren(picture);
}

worker.onmessage = ({ data: view }) => {
  busy = false;
  if (outdated) return update();
  document.body.dataset.state = view.failure ? "failed" : "ready";
  if (view.failure) {
    $("status").textContent = "the compiler failed";
    return $("diagnostics").replaceChildren(element("pre", "", view.failure));
  }
  colours = new Map(view.lines.map((tokens) => [tokens.map(([, text]) => text).join(""), tokens]));
  paint(view.diagnostics.map((diagnostic) => diagnostic.line));
  showDiagnostics(view.diagnostics);
  showGraph(view.svg);
  $("python").classList.toggle("stale", !view.python);
  if (view.python) $("python").replaceChildren(...spans(view.python));
};
worker.onerror = () => ($("status").textContent = "the compiler could not be loaded");

function edited() {
  paint();
  update();
}

function loadExample() {
  $("source").value = examples[$("examples").value].source;
  $("python").replaceChildren();
  edited();
}

$("examples").append(...examples.map((example, index) => new Option(example.name, index)));
$("examples").onchange = loadExample;
$("source").oninput = edited;
$("columns").onchange = update;
$("graph").onclick = () => $("graph").classList.toggle("zoomed");
loadExample();
