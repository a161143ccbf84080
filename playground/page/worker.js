// Runs the compiler off the page's thread, so that typing never waits for it.
import { loadPyodide } from "./vendor/pyodide.mjs";
import { instance } from "./vendor/viz.js";

async function start() {
  const [python, viz, packages] = await Promise.all([
    loadPyodide(),
    instance(),
    fetch("packages.zip").then((response) => response.arrayBuffer()),
  ]);
  python.unpackArchive(packages, "zip");
  return { view: python.pyimport("bridge").view, viz };
}

const ready = start();

onmessage = async ({ data: request }) => {
  try {
    const { view, viz } = await ready;
    const result = JSON.parse(view(JSON.stringify(request)));
    postMessage({ ...result, svg: viz.renderString(result.dot, { format: "svg" }) });
  } catch (error) {
    postMessage({ failure: String(error) });
  }
};
