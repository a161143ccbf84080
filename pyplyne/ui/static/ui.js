// Signs in from a link, and keeps the parts of a page that are marked `data-live` current.
const token = new URLSearchParams(location.hash.slice(1)).get("token");
if (token) {
  history.replaceState(null, "", location.pathname + location.search);
  const form = document.getElementById("sign-in");
  if (form) {
    form.elements.token.value = token;
    form.submit();
  }
}

const FOCUSABLE = "a[href], summary, [tabindex]";
const shown = new Map([...document.querySelectorAll("[data-live]")].map((part) => [part, part.innerHTML]));

// The reader keeps their focus, scrolling and open details.
function replace(part, fresh) {
  const focused = document.activeElement, address = focused.getAttribute("href");
  const alike = () => [...part.querySelectorAll(FOCUSABLE)].filter((each) => each.getAttribute("href") === address);
  const position = alike().indexOf(focused);
  const kept = [...part.querySelectorAll(".scrolls, details")].map((each) => [each.scrollLeft, each.open]);
  shown.set(part, fresh.innerHTML);
  part.replaceChildren(...fresh.childNodes);
  part.querySelectorAll(".scrolls, details").forEach((each, at) => ([each.scrollLeft, each.open] = kept[at] ?? [0, false]));
  alike()[position]?.focus({ preventScroll: true });
}

async function update() {
  const address = new URL(location);
  address.searchParams.set("update", "1");
  const response = await fetch(address);
  if (!response.ok) throw new Error(response.statusText);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const [part, html] of shown) {
    const next = fresh.getElementById(part.id);
    if (next && next.innerHTML !== html) replace(part, next);
  }
  const statuses = fresh.getElementById("statuses"), graph = document.querySelector(".graph-viewer");
  const final = fresh.getElementById("final-graph"); // which has the columns
  if (final && graph) PyPlyneGraph.of(graph).setGraph(JSON.parse(final.textContent), JSON.parse(statuses.textContent));
  else if (statuses && graph) PyPlyneGraph.of(graph).setStatuses(JSON.parse(statuses.textContent));
  if (fresh.body.dataset.view !== document.body.dataset.view) history.replaceState(null, "", fresh.body.dataset.view);
  Object.assign(document.body.dataset, fresh.body.dataset);
  document.title = fresh.title;
}

async function keepCurrent() {
  let took = 0;
  while (Number(document.body.dataset.refresh)) {
    // A page that is slow to make is asked for less often, so that watching takes little from the run.
    await new Promise((wake) => setTimeout(wake, Math.max(1000 * document.body.dataset.refresh, 10 * took)));
    if (document.hidden || !getSelection().isCollapsed) continue;
    const start = performance.now();
    document.getElementById("offline").hidden = await update().then(() => true, () => false);
    took = Math.min(performance.now() - start, 3000);
  }
}
keepCurrent();
