// A pipeline in a link's fragment, which browsers don't send to the server.
import { isPipeline } from "./drafts.js";

const PREFIX = "#v1=";
const MAX_FRAGMENT = 8000;
const MAX_BYTES = 200_000;

const through = (stream, data) => new Response(new Blob([data]).stream().pipeThrough(stream)).arrayBuffer();
export const hasLink = () => location.hash.startsWith(PREFIX);

export async function linkTo({ name, source, headers }) {
  const data = new TextEncoder().encode(JSON.stringify({ name, source, headers }));
  const bytes = new Uint8Array(await through(new CompressionStream("deflate"), data));
  const encoded = btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
  const fragment = PREFIX + encoded.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
  if (fragment.length > MAX_FRAGMENT || data.length > MAX_BYTES) {
    throw new Error("This pipeline is too long for a link, which holds 8,000 characters after compression. Share it as a file.");
  }
  return new URL(fragment, location).href;
}

/** Null if it is damaged or too long. */
export async function linkedPipeline() {
  if (location.hash.length > MAX_FRAGMENT) return null;
  try {
    const binary = atob(location.hash.slice(PREFIX.length).replaceAll("-", "+").replaceAll("_", "/"));
    const data = await through(new DecompressionStream("deflate"), Uint8Array.from(binary, (char) => char.charCodeAt(0)));
    const pipeline = data.byteLength <= MAX_BYTES && JSON.parse(new TextDecoder().decode(data));
    return isPipeline(pipeline) ? { name: pipeline.name, source: pipeline.source, headers: pipeline.headers } : null;
  } catch {
    return null;
  }
}
