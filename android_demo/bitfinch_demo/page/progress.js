// Accuracy over time, the timings, and what can be done with the model as a whole.

import { $, element, percent, setText, surface } from "./dom.js";
import { request } from "./server.js";

const AVERAGED = 10;

function duration(seconds) {
  if (seconds === null) return "–";
  return `${(1000 * seconds).toFixed(seconds < 0.001 ? 2 : seconds < 0.01 ? 1 : 0)} ms`;
}

function averages(values) {
  return values.map((_, index) => {
    const recent = values.slice(Math.max(0, index + 1 - AVERAGED), index + 1);
    return recent.reduce((sum, value) => sum + value) / recent.length;
  });
}

function drawChart(own, base) {
  const plot = surface("chart");
  if (!plot) return;
  const [left, right, top, bottom] = [44, plot.width - 6, 8, plot.height - 24];
  const y = (share) => bottom + share * (top - bottom);
  for (const share of [0, 0.5, 1]) {
    plot.line([[left, y(share)], [right, y(share)]], "line", 1);
    plot.label(percent(share), left - 8, y(share) + 4, "right");
  }
  if (!own.length) return;
  plot.label("earlier", left, plot.height - 4);
  plot.label("latest lesson", right, plot.height - 4, "right");
  const points = (shares) => shares.map((share, i) => [right - ((right - left) * (own.length - 1 - i)) / (own.length - 1 || 1), y(share)]);
  plot.line(points(base), "faint", 2, [4, 6]);
  plot.line(points(own), "accent", 3);
  const last = points(own).at(-1);
  plot.line([last, [last[0] + 0.01, last[1]]], "accent", 10);
}

async function download() {
  const href = URL.createObjectURL(await (await request("model")).blob());
  Object.assign(element("a"), { href, download: "my-activities.finch" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export function progress({ act, toast }) {
  $("reset").onclick = () => $("resetting").showModal();
  $("erase").onclick = () => act("reset");
  $("download").onclick = () => download().catch((error) => toast(error.message));

  return (state) => {
    const [own, base] = [0, 1].map((model) => averages(state.accuracy.map((lesson) => lesson[model])));
    drawChart(own, base);
    setText("own-score", own.length ? percent(own.at(-1)) : "–");
    setText("base-score", own.length ? percent(base.at(-1)) : "–");
    const note = `Each lesson tests both models before it is learned. A point is the mean of the last ${AVERAGED}.`;
    setText("chart-note", own.length ? note : "Tap Right or Wrong, or record an activity, and the chart begins.");
    setText("inference", duration(state.inferenceSeconds));
    setText("learning", duration(state.learningSeconds));
    setText("examples", state.examples.toLocaleString());
    $("reset").disabled = !state.examples;
  };
}
