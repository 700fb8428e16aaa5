// The last minutes, and the correction of a span of them.

import { $, element, setText, showChoices, tint } from "./dom.js";

const LEAST_SPAN_SECONDS = 30;
const LEAST_LISTED_SECONDS = 3;

const clock = (time) => new Date(1000 * time).toLocaleTimeString([], { hourCycle: "h23" });
const seconds = ({ start, end }) => Math.round(end - start) + 1;

function lasting(span) {
  const total = seconds(span);
  return total < 60 ? `${total} s` : `${Math.floor(total / 60)} min ${total % 60} s`;
}

export function timeline({ teach }) {
  let state, selection, shown; // `shown` stands still while there is a selection
  let isTouched = false;

  function place(bar, { start, end }) {
    const span = shown.end - shown.start;
    bar.style.left = `${(100 * (start - 1 - shown.start)) / span}%`;
    bar.style.width = `${(100 * (end - start + 1.1)) / span}%`;
    return bar;
  }

  function select(span) {
    selection = span && { start: span.start, end: span.end };
    draw();
  }

  function row(stretch) {
    const name = stretch.activity ?? (stretch.taught ? "something else" : "not sure");
    const button = tint(element("button", stretch.taught ? `${name} ✓` : name), state.activities, stretch.activity);
    const isChosen = Boolean(selection) && stretch.start <= selection.end && stretch.end >= selection.start;
    button.append(element("small", `${clock(stretch.start)} · ${lasting(stretch)}`));
    button.ariaCurrent = isChosen;
    button.onclick = () => select(isChosen ? null : stretch);
    return button;
  }

  function draw() {
    if (!selection) {
      const start = Math.min((state.timeline[0]?.start ?? state.now) - 1, state.now - LEAST_SPAN_SECONDS);
      shown = { start, end: state.now, stretches: state.timeline };
    }
    const bars = shown.stretches.map((one) => place(tint(element("div"), state.activities, one.activity), one));
    if (selection) bars.push(place(Object.assign(element("div"), { className: "selection" }), selection));
    $("strip").replaceChildren(...bars);
    setText("strip-start", clock(shown.start));
    setText("strip-end", selection ? clock(shown.end) : "now");
    const focused = [...$("stretches").children].indexOf(document.activeElement);
    $("stretches").replaceChildren(...shown.stretches.filter((one) => seconds(one) >= LEAST_LISTED_SECONDS).reverse().map(row));
    $("stretches").children[focused]?.focus({ preventScroll: true });
    for (const [id, end] of [["from", "start"], ["to", "end"]]) {
      Object.assign($(id), { min: 0, max: shown.end - shown.start, value: (selection ?? shown)[end] - shown.start });
      setText(`${id}-time`, clock((selection ?? shown)[end]));
    }
    $("correction").disabled = !selection;
    setText("chosen", selection ? `For these ${lasting(selection)} it was` : "Tap a stretch above to correct it");
  }

  async function correct(activity) {
    const { start, end } = selection;
    await teach(start, end, activity);
    select(null);
  }

  $("strip").onclick = ({ clientX }) => {
    const { left, width } = $("strip").getBoundingClientRect();
    const time = shown.start + ((clientX - left) / width) * (shown.end - shown.start);
    select(shown.stretches.find((one) => one.end >= time) ?? shown.stretches.at(-1));
  };
  $("from").oninput = () => select({ ...selection, start: Math.min(shown.start + $("from").valueAsNumber, selection.end) });
  $("to").oninput = () => select({ ...selection, end: Math.max(shown.start + $("to").valueAsNumber, selection.start) });
  // A row that was made anew between a press and its release would lose the tap.
  $("timeline").onpointerdown = () => (isTouched = true);
  for (const type of ["pointerup", "pointercancel"]) addEventListener(type, () => setTimeout(() => (isTouched = false), 100));
  addEventListener("tabchange", () => state && select(null));

  return (next) => {
    state = next;
    showChoices("timeline-choices", state.activities, correct, true);
    if (!selection && !isTouched && $("timeline").offsetWidth) draw();
  };
}
