// The buttons, the deal's box, and the replay's slider and curve.

const AUTOPLAY_MILLISECONDS = 300;
// The second click of a double click would undo what these did.
const ONCE_A_DOUBLE_CLICK = ["new", "merci", "play"];

// A button that was really disabled would lose the focus, and the notebook would get the keys.
function enable(button, enabled) {
  button.setAttribute("aria-disabled", !enabled);
}

function control(parent, action, textContent, act) {
  const button = add(parent, "button", "sol-button", { type: "button", textContent });
  button.dataset.action = action;
  button.onclick = (event) => {
    const again = event.detail > 1 && ONCE_A_DOUBLE_CLICK.includes(button.dataset.action);
    if (!again && !button.closest("[aria-disabled=true], [aria-busy=true]")) act();
  };
  return button;
}

// `press(action, busy)` is called for a button that is pressed.
function buttons(bar, press) {
  const group = add(bar, "span", "sol-buttons");
  let shown = [];
  return (view) => {
    shown = view.buttons;
    while (group.children.length > shown.length) group.lastChild.remove();
    shown.forEach(({ action, label, enabled, pressed }, place) => {
      const button =
        group.children[place] ??
        control(group, action, label, () => press(shown[place].action, shown[place].busy));
      button.dataset.action = action;
      button.textContent = label;
      button.ariaPressed = pressed === null ? null : String(pressed);
      enable(button, enabled);
    });
  };
}

function playControls(bar, send) {
  let typed = false; // whether the box holds a number that is yet to be dealt
  let deal = null;

  function dealTyped() {
    typed = false;
    send({ action: "deal", text: input.value });
  }
  const fitButtons = buttons(bar, (action, busy) => {
    if (action === "new" && typed && input.value.trim()) dealTyped();
    else send({ action }, busy);
  });
  const label = add(bar, "label", "sol-deal", { textContent: "Deal " });
  const title = "Type a number, and then press Enter or New deal";
  const input = add(label, "input", "", { inputMode: "numeric", title });
  input.oninput = () => (typed = true);
  input.onkeydown = (event) => {
    if (event.key === "Enter" && !event.shiftKey) dealTyped();
    if (event.key === "Escape") typed = false;
  };
  return (view) => {
    fitButtons(view);
    typed &&= view.deal === deal;
    deal = view.deal;
    if (!typed) input.value = deal;
  };
}

// Under the slider, what the review proved of each stretch; over it, a flag on the losing move.
function reviewMarks(track) {
  const flag = add(track, "span", "sol-flag", { title: "The losing move" });
  const band = add(track, "span", "sol-band");
  const winnable = add(band, "span", "sol-winnable", { title: "A win is left" });
  const unsure = add(band, "span", "sol-unsure", { title: "The solver cannot tell" });
  const lost = add(band, "span", "sol-lost", { title: "No win is left" });
  return ({ review, last }) => {
    flag.hidden = (review?.mistake ?? null) === null;
    band.hidden = !review;
    if (!review) return;
    flag.style.setProperty("--along", review.mistake / last);
    const from = Math.max(review.winnable, 0);
    const to = review.mistake ?? Math.min(review.lost, last);
    winnable.style.flex = from;
    unsure.style.flex = to - from;
    unsure.hidden = to === from;
    lost.style.flex = last - to;
  };
}

// The curve of winning chances. A click goes to that move, and each mistake is a button.
function curveControl(bar, jump) {
  const frame = add(bar, "div", "sol-curve");
  const picture = add(frame, "img", "sol-picture", { draggable: false });
  const dots = add(frame, "div", "sol-spots");
  return ({ curve, replay }) => {
    frame.hidden = !curve;
    if (!curve) return;
    showPicture(picture, curve);
    curve.mistakes.forEach(({ step, label, box }, index) => {
      const dot = dots.children[index] ?? add(dots, "button", "sol-spot", { type: "button" });
      Object.assign(dot, { ariaLabel: label, title: label, onclick: () => jump(step) });
      place(dot, box, curve);
    });
    frame.onclick = (event) => {
      if (event.target !== dots) return;
      const [left, , width] = curve.plot;
      const x = (event.offsetX * curve.width) / dots.clientWidth;
      jump(Math.round(((x - left) / width) * replay.last));
    };
  };
}

function replayControls(bar, send, model, root) {
  let timer = null;
  let playing = false;
  const step = () => model.get("step");
  const last = () => model.get("_view").replay.last;

  function go(to) {
    const within = Math.max(0, Math.min(to, last()));
    // Going to the step that it is at leaves a better line for the game.
    send(within === step() ? { action: "stay" } : { step: within });
  }
  function setPlaying(on) {
    playing = on;
    clearTimeout(timer);
    toggle.textContent = on ? "Pause" : "Play";
  }
  function jump(to) {
    setPlaying(false);
    go(to);
  }

  const fitCurve = curveControl(bar, jump);
  const back = control(bar, "back", "Back", () => jump(step() - 1));
  const toggle = control(bar, "play", "Play", () => {
    setPlaying(!playing);
    if (playing) go(step() === last() ? 0 : step() + 1);
  });
  const forward = control(bar, "forward", "Forward", () => jump(step() + 1));
  const track = add(bar, "span", "sol-track");
  const fitMarks = reviewMarks(track);
  const slider = add(track, "input", "", { type: "range", min: 0, ariaLabel: "Moves played" });
  slider.oninput = () => jump(slider.valueAsNumber);
  const counter = add(bar, "span", "sol-counter");
  const fitButtons = buttons(bar, (action, busy) => {
    setPlaying(false);
    send({ action }, busy);
  });
  root.addEventListener("keydown", (event) => {
    const by = ARROW_KEYS[event.key]?.[0];
    if (!by || event.target === slider || isForNotebook(event)) return;
    event.preventDefault();
    jump(step() + by);
  });

  return (view) => {
    const { replay } = view;
    fitButtons(view);
    fitCurve(view);
    fitMarks(replay);
    slider.max = replay.last;
    slider.value = step();
    counter.textContent = `${replay.step} / ${replay.last}`;
    enable(back, step() > 0);
    enable(forward, step() < replay.last);
    enable(toggle, replay.last > 0);
    // The next step waits for this one's picture, so a slow kernel builds up no backlog.
    setPlaying(playing && replay.step < replay.last);
    if (playing) timer = setTimeout(() => go(step() + 1), AUTOPLAY_MILLISECONDS);
  };
}
