// Shows the `_view` that Python describes, with the parts in board.js, controls.js and replay.js,
// which come before this file in one module. No rule is known here.

const PATIENCE_MILLISECONDS = 3000;
const WIDGET_TYPE = "application/vnd.jupyter.widget-view+json";
const LETTER_PIXELS = 7; // the mean width of a letter, in the widest of the usual fonts
const MOST_LETTERS = { play: 160, replay: 480 }; // of the text under the table
const MARGIN_PIXELS = 8;
const SIDE_PIXELS = 320; // the panel's width beside the table
const SLIM_PIXELS = 560; // a panel below this width has no room for its rows
const LEAST_WIDTH_PIXELS = 400; // of a wide table whose cards can still be read

// The letter pressed with Ctrl or Cmd. As in JupyterLab, a keyboard of any script has these.
function shortcut(event) {
  const held = (event.ctrlKey || event.metaKey) && !event.altKey;
  return held ? String.fromCharCode(event.keyCode) : "";
}

function historyKey(event) {
  return { Z: event.shiftKey ? "redo" : "undo", Y: "redo" }[shortcut(event)];
}

// The notebook's keys edit, delete and run cells, so it gets only these few while the table has
// the focus: save, the side bar, find and the command palette.
function watchKeys(root, onEscape) {
  root.addEventListener("keydown", (event) => {
    if (root.classList.contains("sol-frozen") || /[SBFC]/.test(shortcut(event))) return;
    event.stopPropagation();
    const runsCell = event.key === "Enter" && (event.shiftKey || hasModifier(event));
    if (runsCell || historyKey(event)) event.preventDefault();
    if (runsCell && event.shiftKey) cellAfter(root.closest(".jp-Cell"))?.focus();
    if (event.key === "Escape") onEscape();
  });
}

function cellAfter(cell) {
  return cell?.nextElementSibling?.closest(".jp-Cell");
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

  // An event is an action for Python, or a step for one of the replay's traits to go to.
  function send(event, busy = "") {
    if (root.classList.contains("sol-frozen") || working) return;
    if (busy) setWorking(event.action);
    if (event.action) {
      model.send(event);
    } else {
      model.set(event.trait, event.step);
      model.save_changes();
    }
    const say = () => (status.textContent = busy || "Waiting for the kernel…");
    clearTimeout(waiting);
    waiting = setTimeout(say, busy ? 0 : PATIENCE_MILLISECONDS);
  }
  function setWorking(action) {
    working = action;
    controls.ariaBusy = Boolean(action);
  }
  function freeze() {
    clearTimeout(waiting);
    root.classList.add("sol-frozen");
    status.textContent = model.get("_view").stillNotice;
  }

  const isReplay = "replay" in model.get("_view");
  const touchBoard = isReplay ? () => {} : send;
  const stage = add(root, "div", "sol-stage");
  const fitBoard = board(stage, touchBoard);
  const panel = add(root, "div", "sol-panel");
  const controls = add(panel, "div", "sol-controls");
  const text = add(panel, "div", "sol-text");
  const status = add(text, "div", "sol-status", { role: "status" });
  const note = add(text, "div", "sol-note");
  const fitControls = isReplay
    ? replayControls(controls, send, root, stage, model)
    : playControls(controls, send, root);

  // JupyterLab answers a press by moving the focus to the cell, which then takes keys as commands.
  root.addEventListener("mousedown", (event) => event.stopPropagation());
  root.addEventListener("dblclick", (event) => event.stopPropagation());
  watchKeys(root, () => {
    touchBoard({ action: "click", spot: "" });
    // With nothing to put down, it gives the keys back.
    if (!model.get("_view").holding) el.closest(".jp-Cell")?.focus({ preventScroll: true });
  });

  let narrow = false;
  function layOut() {
    const view = { ...model.get("_view"), ...(narrow && model.get("_view").narrow) };
    root.classList.toggle("sol-narrow-table", narrow);
    fitBoard(view);
    fitControls(view);
    fitWindow(view);
  }
  // The panel keeps one height whatever it says. A wide table shrinks until both are in view, with
  // the panel under it or beside it, whichever leaves the cards larger. A narrow table scrolls.
  function fitWindow({ width, height, curve }) {
    const room = (scroller()?.clientHeight ?? innerHeight) - MARGIN_PIXELS;
    const shape = width / (height + (curve?.height ?? 0));
    root.classList.remove("sol-beside");
    root.style.maxWidth = `${width}px`;
    const slim = root.classList.toggle("sol-slim", root.clientWidth < SLIM_PIXELS);
    const letters = MOST_LETTERS[isReplay ? "replay" : "play"];
    const lines = Math.ceil((letters * LETTER_PIXELS) / Math.max(text.clientWidth, 400));
    text.style.setProperty("--lines", Math.min(lines + (isReplay && lines < 4), slim ? 6 : 5));
    root.style.setProperty("--panel", `${panel.offsetHeight}px`);
    const above = Math.min(root.clientWidth, (room - panel.offsetHeight) * shape);
    const beside = Math.min(width, el.clientWidth - SIDE_PIXELS, room * shape);
    const fitting = Math.floor(Math.max(above, beside, LEAST_WIDTH_PIXELS));
    stage.style.maxWidth = narrow ? "" : `${fitting}px`;
    if (narrow || Math.floor(beside) < fitting) return;
    root.classList.add("sol-beside", "sol-slim");
    root.style.maxWidth = `${fitting + SIDE_PIXELS}px`;
  }
  function scroller() {
    return el.closest(".jp-WindowedPanel-outer");
  }
  function receive() {
    const { answered, message, number, note: aside } = model.get("_view");
    if (working && answered !== working) return;
    setWorking(null);
    clearTimeout(waiting);
    text.scrollTop = 0;
    note.textContent = aside ?? "";
    status.textContent = message;
    layOut();
    root.dataset.view = number;
  }
  function resize() {
    if (!el.clientWidth) return; // hidden
    if (scroller()) sizes.observe(scroller());
    narrow = el.clientWidth < LEAST_WIDTH_PIXELS;
    layOut();
  }
  // A frame later, since the new layout changes the size that is watched.
  const sizes = new ResizeObserver(() => requestAnimationFrame(resize));

  model.on("change:_view", receive);
  receive();
  sizes.observe(el);
  addEventListener("resize", resize);
  const stopWatching = watchKernel(model, el, freeze);
  return () => {
    model.off("change:_view", receive);
    sizes.disconnect();
    removeEventListener("resize", resize);
    stopWatching();
    freeze();
  };
}

export default { initialize, render };
