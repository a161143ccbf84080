// The page's side of the worker.
const SILENCE_SECONDS = 60;

/** Takes one request at a time: of those that come meanwhile, only the last is answered. */
export class Compiler {
  #worker = null;
  #busy = false;
  #next = null;
  #timer = 0;

  /** `answered` gets a view or a failure, and `progressed` the bytes downloaded. */
  constructor(answered, progressed) {
    Object.assign(this, { answered, progressed });
  }

  ask(request) {
    this.#next = this.#busy ? request : null;
    if (this.#busy) return;
    this.#busy = true;
    this.#worker ??= this.#start();
    this.#worker.postMessage(request);
    this.#watch();
  }

  #start() {
    const worker = new Worker("worker.js", { type: "module" });
    worker.onerror = ({ message }) => this.#fail("Python could not be loaded", message ?? "worker.js could not be downloaded");
    worker.onmessage = ({ data }) => {
      if (data.received) {
        this.#watch();
        return this.progressed(data.received);
      }
      if (data.failure) return this.#fail(data.failure, data.cause);
      this.#rest();
      if (this.#next) this.ask(this.#next);
      else this.answered(data);
    };
    return worker;
  }

  #watch() {
    clearTimeout(this.#timer);
    const giveUp = () => this.#fail("Python isn't answering", `Nothing has arrived for ${SILENCE_SECONDS} seconds.`);
    this.#timer = setTimeout(giveUp, SILENCE_SECONDS * 1000);
  }

  #rest() {
    clearTimeout(this.#timer);
    this.#busy = false;
  }

  /** The next request starts a new worker. */
  #fail(failure, cause) {
    this.#rest();
    this.#worker?.terminate();
    this.#worker = null;
    this.answered({ failure, cause });
  }
}
