// The current answer, the signal behind it, and the buttons that judge it.

import { $, percent, setText, showChoices, surface, tint } from "./dom.js";
import { askPermission, mayNeedPermission } from "./sensors.js";

const SHOWN_SECONDS = 8;
const LAG_SECONDS = 0.6; // samples come in batches, so the plot runs behind them to scroll evenly
const SILENCE = {
  browser: "This browser sends no motion. It needs sensors, and permission to use them.",
  termux: "Asking Termux:API for the sensors.",
};
const calm = matchMedia("(prefers-reduced-motion: reduce)");

function words({ answer, signal, source }) {
  if (!answer) return signal ? ["Listening…", "An answer takes a few seconds of motion."] : ["No motion yet", SILENCE[source] ?? ""];
  if (answer.sure) return [answer.activity, `${percent(Math.min(answer.confidence, 0.99))} sure`];
  if (answer.familiar) return ["Not sure", `Perhaps ${answer.activity} (${percent(answer.confidence)})`];
  return ["Not sure", `This is new to me. The nearest is ${answer.activity}.`];
}

function drawSignal(signal, now) {
  const plot = surface("signal");
  if (!plot) return;
  const { width, height } = plot;
  plot.line([[0, height / 2], [width, height / 2]], "line", 1);
  if (!signal) return;
  const range = 6 * Math.ceil(Math.max(12, ...signal.acceleration.flat().map(Math.abs)) / 6);
  const x = (time) => width * (1 + (time - now + LAG_SECONDS) / SHOWN_SECONDS);
  signal.acceleration.forEach((values, axis) => {
    plot.line(values.map((value, i) => [x(signal.times[i]), (height / 2) * (1 - value / range)]), "xyz"[axis], 1.8);
  });
  plot.label(`±${range} m/s²`, 0, 12);
}

export function live({ teach }) {
  let state, shownAt;
  const judge = (verdict, activity) => teach(state.answer.time, state.answer.time, activity, verdict);
  $("right").onclick = () => judge("is", state.answer.activity);
  $("wrong").onclick = () => judge("is not", state.answer.activity);
  $("allow").onclick = askPermission;

  requestAnimationFrame(function frame() {
    if (state) drawSignal(state.signal, state.now + (calm.matches ? 0 : (performance.now() - shownAt) / 1000));
    setTimeout(() => requestAnimationFrame(frame), 25); // half the usual frames spare the battery
  });

  return (next) => {
    [state, shownAt] = [next, performance.now()];
    const { answer, activities } = state;
    const [headline, detail] = words(state);
    setText("activity", headline);
    setText("detail", detail);
    tint($("answer"), activities, answer?.sure ? answer.activity : null);
    $("confidence").style.width = percent(answer?.familiar ? answer.confidence : 0);
    $("allow").hidden = !(state.source === "browser" && mayNeedPermission());
    $("verdicts").disabled = !answer;
    showChoices("live-choices", activities, (activity) => judge("is", activity), true);
    activities.forEach((activity, index) => {
      $("live-choices").children[index].ariaCurrent = activity === answer?.activity;
    });
  };
}
