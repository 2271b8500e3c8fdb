// The replay's controls. They step through the game, or through a better line.

const AUTOPLAY_MILLISECONDS = 300;
const POLL_MILLISECONDS = 500;
const DOT_REACH_PIXELS = 8;

// Under the slider, what the review proved of each stretch; over it, a flag on the losing move.
function reviewMarks(track) {
  const flag = add(track, "span", "sol-flag", { title: "The losing move" });
  const band = add(track, "span", "sol-band");
  const winnable = add(band, "span", "sol-winnable", { title: "A win is left" });
  const unsure = add(band, "span", "sol-unsure", { title: "The solver cannot tell" });
  const lost = add(band, "span", "sol-lost", { title: "No win is left" });
  return ({ review, last }) => {
    flag.hidden = (review?.flag ?? null) === null;
    band.hidden = !review;
    if (!review) return;
    flag.style.setProperty("--along", review.flag / last);
    const from = Math.max(review.winnable, 0);
    const to = review.flag ?? Math.min(review.lost, last);
    winnable.style.flex = from;
    unsure.style.flex = to - from;
    unsure.hidden = to === from;
    lost.style.flex = last - to;
  };
}

function indexOfLeast(numbers) {
  return numbers.indexOf(Math.min(...numbers));
}

// A click on the curve goes to the dot on top there, the nearest in reach, or else to that move.
function curveControl(stage, goTo) {
  const frame = add(stage, "div", "sol-curve");
  const picture = add(frame, "img", "sol-picture", { draggable: false });
  const dots = add(frame, "div", "sol-spots");
  let shown = null;

  function pointedAt(event) {
    const { left, top, width } = frame.getBoundingClientRect();
    const scale = width / shown.width;
    const [x, y] = [(event.clientX - left) / scale, (event.clientY - top) / scale];
    const away = shown.mistakes.map(
      ({ box: [x0, y0, size] }) => Math.hypot(x0 + size / 2 - x, y0 + size / 2 - y) - size / 2,
    );
    const onTop = shown.mistakes.findLast((_, index) => away[index] <= 0);
    if (Math.min(...away) < DOT_REACH_PIXELS / scale) {
      return onTop ?? shown.mistakes[indexOfLeast(away)];
    }
    return { step: indexOfLeast(shown.xs.map((each) => Math.abs(each - x))), label: "" };
  }
  let pressed = null; // a click rounds its place to whole pixels, and dots can be that close
  frame.onpointerdown = (event) => (pressed = pointedAt(event));
  frame.onpointermove = (event) => (frame.title = pointedAt(event).label);
  frame.onclick = (event) => event.target === dots && pressed && goTo(pressed.step);

  return ({ curve }) => {
    shown = curve;
    frame.hidden = !curve;
    if (!curve) return;
    showPicture(picture, curve);
    // The dots are for screen readers. The keyboard has the buttons, so Tab passes them by.
    while (dots.children.length > curve.mistakes.length) dots.lastChild.remove();
    curve.mistakes.forEach(({ step, label, box }, index) => {
      const dot = dots.children[index] ?? add(dots, "button", "sol-spot", { type: "button" });
      Object.assign(dot, { ariaLabel: label, tabIndex: -1, onclick: () => goTo(step) });
      place(dot, box, curve);
    });
  };
}

function replayControls(panel, send, root, stage, model) {
  const heading = add(panel, "div", "sol-heading");
  const title = add(heading, "div", "sol-title");
  const [bar, lastBar] = [0, 1].map(() => add(panel, "div", "sol-bar"));
  let timer = null;
  let poll = null;
  let playing = false;
  const replay = () => model.get("_view").replay;
  const step = () => model.get(replay().trait) ?? 0;

  function go(to) {
    const within = Math.max(0, Math.min(to, replay().last));
    if (within !== step()) send({ trait: replay().trait, step: within });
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
  function act(event, busy) {
    setPlaying(false);
    send(event, busy);
  }

  const fitCurve = curveControl(stage, (to) => act({ action: "go", step: to }));
  const back = control(bar, "back", "Back", () => jump(step() - 1));
  const toggle = control(bar, "play", "Play", () => {
    setPlaying(!playing);
    if (playing) go(step() === replay().last ? 0 : step() + 1);
  });
  toggle.dataset.longest = "Pause";
  const forward = control(bar, "forward", "Forward", () => jump(step() + 1));
  const track = add(bar, "span", "sol-track");
  const fitMarks = reviewMarks(track);
  const slider = add(track, "input", "", { type: "range", min: 0, ariaLabel: "Moves played" });
  slider.oninput = () => jump(slider.valueAsNumber);
  const counter = add(bar, "span", "sol-counter");
  const [games, review, mistakes, lines] = [heading, bar, lastBar, lastBar].map((parent) =>
    add(parent, "span", "sol-buttons"),
  );
  lines.classList.add("sol-lines");
  const groups = { review, played: lines, better: lines };
  const fitButtons = buttons(
    (action) => groups[action] ?? (action.endsWith("-game") ? games : mistakes),
    (action, busy) => act({ action }, busy),
  );
  root.addEventListener("keydown", (event) => {
    const ways = { ArrowLeft: step() - 1, ArrowRight: step() + 1, Home: 0, End: Infinity };
    const byKey = event.target === slider || hasModifier(event) ? undefined : ways[event.key];
    const to = { undo: ways.ArrowLeft, redo: ways.ArrowRight }[historyKey(event)] ?? byKey;
    if (to === undefined) return;
    event.preventDefault();
    jump(to);
  });

  return (view) => {
    const { trait, step: shown, last } = view.replay;
    title.textContent = title.title = view.title;
    // The solver works in a thread of the kernel, which says how far it is when asked.
    clearTimeout(poll);
    if (view.replay.solving) poll = setTimeout(() => send({ action: "poll" }), POLL_MILLISECONDS);
    fitButtons(view);
    fitCurve(view);
    fitMarks(view.replay);
    root.classList.toggle("sol-on-line", trait !== "step");
    slider.max = last;
    slider.value = step();
    counter.style.minWidth = `${2 * Math.max(String(last).length, 3) + 2}ch`;
    counter.textContent = `${shown} / ${last}`;
    enable(back, step() > 0);
    enable(forward, step() < last);
    enable(toggle, last > 0);
    // The next step waits for this one's picture, so a slow kernel builds up no backlog.
    setPlaying(playing && shown < last);
    if (playing) timer = setTimeout(() => go(step() + 1), AUTOPLAY_MILLISECONDS);
  };
}
