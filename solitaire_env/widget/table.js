// Shows the `_view` that Python describes, with the parts in board.js and controls.js, which come
// before this file in one module. No rule is known here.

const PATIENCE_MILLISECONDS = 3000;
const WIDGET_TYPE = "application/vnd.jupyter.widget-view+json";

// Saving, running the cell and the like. The table keeps every other key.
function isForNotebook(event) {
  const run = event.shiftKey && event.key === "Enter";
  return run || event.ctrlKey || event.metaKey || event.altKey;
}

// Calls `freeze` once the kernel that made the widget has gone, and returns what stops the watch.
function watchKernel(model, el, freeze) {
  const kernel = model.widget_manager?.kernel; // JupyterLab's, which also tells of a crash
  const onStatus = (_, status) => /restarting|dead/.test(status) && freeze();
  const onComm = () => el.closest(".jupyter-widgets-disconnected") && freeze();
  kernel?.statusChanged?.connect(onStatus);
  kernel?.disposed?.connect(freeze);
  model.on("comm_live_update", onComm);
  onComm();
  return () => {
    kernel?.statusChanged?.disconnect(onStatus);
    kernel?.disposed?.disconnect(freeze);
    model.off("comm_live_update", onComm);
  };
}

// Keeps the still picture in the output after the widget's up to date, to be saved with the
// notebook. The kernel cannot do it: a page that is reloaded forgets the ids of its outputs.
function initialize({ model }) {
  function updateStill() {
    const html = model.get("_still");
    for (const { outputs } of model.widget_manager?.context?.model?.cells ?? []) {
      for (let index = 1; index < outputs?.length; index++) {
        const isOurs = outputs.get(index - 1).data[WIDGET_TYPE]?.model_id === model.get("_id");
        const shown = String(outputs.get(index).data["text/html"]);
        if (isOurs && shown.includes("sol-still") && shown !== html) {
          const data = { "text/html": html };
          outputs.set(index, { output_type: "display_data", data, metadata: {} });
        }
      }
    }
  }
  model.on("change:_still", updateStill);
  updateStill();
}

function render({ model, el }) {
  const root = add(el, "div", "sol-table", { tabIndex: -1 });
  let waiting = null;
  let working = null; // a long action: what is done meanwhile would land on its answer

  // An event is an action for Python, or a step for the replay to go to.
  function send(event, busy = "") {
    if (root.classList.contains("sol-frozen") || working) return;
    if (busy) setWorking(event.action);
    if (event.action) {
      model.send(event);
    } else {
      model.set("step", event.step);
      model.save_changes();
    }
    const say = () => (status.textContent = busy || "Waiting for the kernel…");
    clearTimeout(waiting);
    waiting = setTimeout(say, busy ? 0 : PATIENCE_MILLISECONDS);
  }
  function setWorking(action) {
    working = action;
    bar.ariaBusy = Boolean(action);
  }
  function freeze() {
    clearTimeout(waiting);
    root.classList.add("sol-frozen");
    status.textContent = model.get("_view").stillNotice;
  }

  const isReplay = "replay" in model.get("_view");
  const touchBoard = isReplay ? () => {} : send;
  const fitBoard = board(root, touchBoard);
  const panel = add(root, "div", "sol-panel");
  const bar = add(panel, "div", "sol-bar");
  const note = add(panel, "div", "sol-note");
  const status = add(panel, "div", "sol-status", { role: "status" });
  const fitControls = isReplay ? replayControls(bar, send, model, root) : playControls(bar, send);

  // JupyterLab answers a press by moving the focus to the cell, which then takes keys as commands.
  root.addEventListener("mousedown", (event) => event.stopPropagation());
  root.addEventListener("dblclick", (event) => event.stopPropagation());
  root.addEventListener("keydown", (event) => {
    if (isForNotebook(event)) return;
    event.stopPropagation();
    if (event.key !== "Escape") return;
    touchBoard({ action: "click", spot: "" });
    // With nothing to put down, it gives the keys back.
    if (!model.get("_view").holding) el.closest(".jp-Cell")?.focus({ preventScroll: true });
  });

  let narrow = false;
  function layOut() {
    const view = { ...model.get("_view"), ...(narrow && model.get("_view").narrow) };
    // The wide table is small enough to fit in a laptop's window, with all that is under it.
    const tall = `(100vh - ${isReplay ? 310 : 260}px)`;
    const shape = view.width / (view.height + (view.curve?.height ?? 0));
    const fitting = `clamp(${view.narrowBelow}px, ${tall} * ${shape}, ${view.width}px)`;
    root.style.maxWidth = narrow ? `${view.width}px` : fitting;
    fitBoard(view);
    fitControls(view);
  }
  function receive() {
    const view = model.get("_view");
    if (working && view.answered !== working) return;
    setWorking(null);
    clearTimeout(waiting);
    note.textContent = view.note ?? "";
    status.textContent = view.message;
    layOut();
    root.dataset.view = view.number;
  }
  const room = new ResizeObserver(() => {
    const isNarrow = el.clientWidth < model.get("_view").narrowBelow;
    if (!el.clientWidth || isNarrow === narrow) return; // hidden, or the same
    narrow = isNarrow;
    layOut();
  });

  model.on("change:_view", receive);
  receive();
  room.observe(el);
  const stopWatching = watchKernel(model, el, freeze);
  return () => {
    model.off("change:_view", receive);
    room.disconnect();
    stopWatching();
    freeze();
  };
}

export default { initialize, render };
