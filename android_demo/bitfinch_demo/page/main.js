// Fetches the demo's state a few times a second, and hands it to each part of the page.

import { $, element, sentence, setText } from "./dom.js";
import { live } from "./live.js";
import { progress } from "./progress.js";
import { recording } from "./recording.js";
import { listen, takeBatch } from "./sensors.js";
import { request } from "./server.js";
import { timeline } from "./timeline.js";

const POLL_MILLISECONDS = 330;
const SOURCES = { termux: "Phone sensors", browser: "Browser sensors", file: "Recorded file" };

let state, toastTimer;
let actionsEnded = 0;

function toast(text) {
  $("toast").textContent = sentence(text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => $("toast").replaceChildren(), 2000 + 50 * text.length);
}

async function act(action, body = {}) {
  const slow = setTimeout(() => toast("Working…"), 300);
  try {
    show(await (await request(action, body)).json());
  } catch (error) {
    toast(error.message);
  }
  clearTimeout(slow);
  actionsEnded += 1;
}

// An activity of null is "none of these".
const teach = (start, end, activity, verdict = "is") =>
  act("teach", { start, end, activity, verdict: activity === null ? "is none" : verdict });

const parts = [live, timeline, progress, recording].map((part) => part({ act, teach, toast }));

function showBanner(id, text) {
  $(id).hidden = !text;
  setText(id, sentence(text ?? ""));
}

function showSource({ source, signal, simulator }) {
  const facts = [SOURCES[source], signal && `${Math.round(signal.rate)} Hz`, signal?.gyroscope === false && "no gyroscope"];
  setText("source", facts.filter(Boolean).join(" · "));
  $("source").hidden = Boolean(simulator);
  $("simulator").hidden = !simulator;
  if (simulator && !$("simulate").length) {
    $("simulate").append(...simulator.choices.map((name) => element("option", name)));
    $("simulate").value = simulator.doing;
  }
}

function show(next) {
  if (state && next.news.number > state.news.number) toast(next.news.text);
  state = next;
  listen(state.source === "browser");
  showSource(state);
  showBanner("problem", state.problem);
  $("undo").disabled = !state.accuracy.length;
  for (const part of parts) part(state);
}

async function poll() {
  if (!document.hidden) {
    const [batch, before] = [takeBatch(), actionsEnded];
    try {
      const next = await (await request(batch ? "motion" : "state", batch)).json();
      if (actionsEnded === before) show(next); // otherwise it is older than what is shown
      showBanner("offline", null);
    } catch (error) {
      if (state) show({ ...state, answer: null, signal: null, recording: null });
      setText("activity", "Not connected");
      setText("detail", "");
      showBanner("offline", `${error.message}.`);
    }
  }
  setTimeout(poll, POLL_MILLISECONDS);
}

const tabs = document.querySelectorAll("nav [data-tab]");
for (const tab of tabs) {
  tab.onclick = () => {
    document.body.dataset.tab = tab.dataset.tab;
    for (const other of tabs) other.ariaCurrent = other === tab;
    dispatchEvent(new Event("tabchange"));
    if (state) show(state);
  };
}
for (const button of document.querySelectorAll("dialog .close")) {
  button.addEventListener("click", () => button.closest("dialog").close());
}
$("undo").onclick = () => act("undo");
$("simulate").onchange = () => act("simulate", { activity: $("simulate").value });
addEventListener("hashchange", () => location.reload()); // a new run's address differs only in its token
poll();
