import { Compiler } from "./compiler.js";
import * as drafts from "./drafts.js";
import examples from "./examples.js";
import { hasLink, linkedPipeline, linkTo } from "./links.js";

const $ = (id) => document.getElementById(id);
const NOTHING = { boxes: [], arrows: [] };
const viewer = PyPlyneGraph.mount($("graph"), NOTHING);
const compiler = new Compiler(show, (bytes) => ($("status").textContent = `loading Python… ${(bytes / 1e6).toFixed(0)} MB`));

let current = examples[0]; // an example or a link's pipeline, which the first edit copies, or else a draft
let colours = new Map(); // a line's text -> its tokens, so that lines keep their colours while another is typed

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

const spans = (tokens) => tokens.map(([className, text]) => element("span", { className }, text));
const counted = (count, word) => `${count} ${word}${count === 1 ? "" : "s"}`;

function paint(diagnostics = []) {
  const severities = new Map(diagnostics.map(({ line, severity }) => [line, severity]));
  const rows = $("source").value.split("\n").map((line, index) =>
    element("div", { className: severities.get(index + 1) ?? "" }, ...spans(colours.get(line) ?? [["", line]])),
  );
  $("painted").replaceChildren(...rows);
}

function compile() {
  document.body.dataset.state = "busy";
  compiler.ask(current);
}

function jumpTo({ line, column }) {
  const lines = $("source").value.split("\n");
  const start = [...(lines[line - 1] ?? "")].slice(0, column - 1).join("");
  const position = [...lines.slice(0, line - 1), start].join("\n").length;
  $("source").focus({ preventScroll: true });
  $("source").setSelectionRange(position, position);
  // A text area can't say where its caret is, so the coloured copy is asked.
  const caret = element("span", {}, " ");
  const ruler = element("span", { id: "caret" }, start, caret);
  $("painted").children[line - 1]?.prepend(ruler);
  caret.scrollIntoView({ block: "center", inline: "center" });
  ruler.remove();
}

function diagnosticButton(diagnostic) {
  const { severity, line, message, hint } = diagnostic;
  return element(
    "button",
    { type: "button", className: `diagnostic ${severity}`, onclick: () => line && jumpTo(diagnostic) },
    element("b", {}, line ? `${severity}, line ${line}` : severity),
    " ",
    message,
    hint && element("small", {}, hint),
  );
}

function headerField({ label }) {
  const field = element("textarea", { rows: 1, spellcheck: false, name: label, placeholder: "Paste its header: id, name, amount" });
  field.value = Object.hasOwn(current.headers, label) ? current.headers[label] : "";
  field.oninput = () => edit({ headers: { ...current.headers, [label]: field.value } });
  return element("label", {}, element("code", {}, label), element("small", {}), field);
}

function showInputs(inputs) {
  const [given, fields] = [inputs.filter((input) => input.takes_header), $("headers").getElementsByTagName("textarea")];
  // A field that is being typed in must stay.
  if (given.length !== fields.length || given.some(({ label }, index) => label !== fields[index].name)) {
    $("headers").replaceChildren(...given.map(headerField));
  }
  given.forEach(({ columns }, index) => {
    const row = $("headers").children[index];
    row.className = columns ? "" : "open";
    row.querySelector("small").textContent = columns ? `sample header, ${counted(columns, "column")}` : "its columns aren't checked";
  });
  const others = inputs.filter((input) => !input.takes_header).map(({ label }) => `the columns of ${label}, `);
  $("unchecked").textContent = `Not checked here: ${others.join("")}whether files exist, the types and values in them, and what imported code does.`;
}

function showPython(tokens) {
  if (tokens) $("python").replaceChildren(...spans(tokens));
  $("stale").hidden = Boolean(tokens) || !$("python").hasChildNodes();
  $("python").classList.toggle("stale", !$("stale").hidden);
}

function show(view) {
  document.body.dataset.state = view.failure ? "failed" : "ready";
  showPython(view.python);
  viewer.setGraph(view.graph ?? NOTHING);
  if (view.failure) {
    $("status").textContent = view.failure;
    return $("diagnostics").replaceChildren(element("p", {}, view.cause), element("button", { onclick: retry }, "Try again"));
  }
  colours = new Map(view.lines.map((tokens) => [tokens.map(([, text]) => text).join(""), tokens]));
  paint(view.diagnostics);
  $("diagnostics").replaceChildren(...view.diagnostics.map(diagnosticButton));
  showInputs(view.inputs);
  const [problems, open] = [view.diagnostics.length, view.inputs.filter((input) => !input.columns).length];
  const found = problems ? counted(problems, "problem") : "no problems found";
  $("status").textContent = open ? `${found}; the columns of ${counted(open, "input")} aren't checked` : found;
}

function retry() {
  $("status").textContent = "loading Python…";
  $("diagnostics").replaceChildren();
  compile();
}

function showPipelines() {
  const group = (label, options) => element("optgroup", { label, hidden: !options.length }, ...options);
  const when = (made) => new Date(made).toLocaleString([], { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });
  $("pipelines").replaceChildren(
    group("From the link", current.id ? [] : [new Option(current.name, "")]),
    group("Your drafts", drafts.allDrafts().map(({ name, made, id }) => new Option(`${name} · ${when(made)}`, id))),
    group("Examples", examples.map(({ name, id }) => new Option(name, id))),
  );
  $("pipelines").value = current.id ?? "";
  $("delete").hidden = !current.made;
  const isUnsaved = drafts.unsaved.has(current.id);
  $("saved").className = isUnsaved ? "unsaved" : "";
  $("saved").textContent = isUnsaved ? "this browser won't save your draft" : current.made ? "your draft, saved in this browser" : "";
  if (current.id) drafts.rememberOpened(current.id);
  if (current.id && hasLink()) history.replaceState(null, "", location.pathname + location.search);
}

function edit(changes) {
  current = { ...(current.made ? current : drafts.draftOf(current)), ...changes };
  drafts.save(current);
  if (!$("link").hidden) $("notice").hidden = true; // its link is to the old text
  showPipelines();
  paint();
  compile();
}

function open(pipeline) {
  current = pipeline;
  $("source").value = current.source;
  $("editor").scrollTo(0, 0);
  $("notice").hidden = true;
  for (const id of ["python", "headers", "diagnostics"]) $(id).replaceChildren();
  showPython(null);
  viewer.reset();
  showPipelines();
  paint();
  compile();
}

const withId = (id) => [...drafts.allDrafts(), ...examples].find((each) => each.id === id);

function notify(text, link = "") {
  $("notice").hidden = false;
  $("notice-text").textContent = text;
  Object.assign($("link"), { value: link, hidden: !link });
}

async function openLink() {
  const isLinked = hasLink();
  const linked = isLinked && (await linkedPipeline());
  open(linked || withId(current.made ? current.id : drafts.lastOpened()) || examples[0]);
  if (isLinked && !linked) notify("The link is damaged or too long, so it wasn't opened. It may have been cut short when it was copied.");
}

$("share").onclick = async () => {
  try {
    const link = await linkTo(current);
    notify("This link holds the pipeline and its sample headers.", link);
    $("link").select();
    navigator.clipboard?.writeText(link).then(() => $("notice-text").prepend("Copied. "), () => {});
  } catch (error) {
    notify(error.message);
  }
};
$("delete").onclick = () => {
  if (!confirm("Delete this draft?")) return;
  drafts.remove(current);
  open(drafts.allDrafts()[0] ?? examples[0]);
};
$("dismiss").onclick = () => {
  $("notice").hidden = true;
  $("share").focus();
};
$("pipelines").onchange = () => open(withId($("pipelines").value) ?? current);
$("source").oninput = () => edit({ source: $("source").value });
onhashchange = openLink;
onbeforeunload = (event) => void (drafts.unsaved.size && event.preventDefault());
// Another tab has changed the drafts.
onstorage = () => {
  const latest = current.made && withId(current.id);
  if (latest && JSON.stringify(latest) !== JSON.stringify(current)) open(latest);
};
await openLink();
