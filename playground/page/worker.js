// Runs the compiler off the page's thread, so that typing never waits for it.
let received = 0;
let ready;

async function download(path) {
  try {
    const response = await fetch(path);
    if (!response.ok) throw new Error(`the server answered ${response.status}`);
    const counter = new TransformStream({
      transform(chunk, next) {
        postMessage({ received: (received += chunk.length) });
        next.enqueue(chunk);
      },
    });
    return await new Response(response.body.pipeThrough(counter), response).blob();
  } catch (error) {
    throw new Error(`${path} could not be downloaded: ${error.message}`);
  }
}

async function start() {
  // Pyodide waits for ever if its WebAssembly is missing or damaged, so that is tried first.
  const [{ loadPyodide }, library, packages] = await Promise.all([
    import("./vendor/pyodide.mjs"),
    download("vendor/python_stdlib.zip"),
    download("packages.zip"),
    download("vendor/pyodide.asm.wasm").then((binary) => WebAssembly.compileStreaming(new Response(binary))),
  ]);
  const python = await loadPyodide({ stdLibURL: URL.createObjectURL(library) });
  python.unpackArchive(await packages.arrayBuffer(), "zip");
  return python.pyimport("bridge").view;
}

onmessage = async ({ data: request }) => {
  let view;
  try {
    view = await (ready ??= start());
    postMessage(JSON.parse(view(JSON.stringify(request))));
  } catch (error) {
    postMessage({ failure: view ? "the compiler failed" : "Python could not be loaded", cause: error.message });
  }
};
