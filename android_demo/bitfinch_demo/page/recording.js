// "I am about to do X": the plan, and the countdown. The server keeps the time, so the page may be hidden meanwhile.

import { $, percent, setText, showChoices } from "./dom.js";

export function recording({ act }) {
  let wasRunning = false;
  let screenLock = null;

  function start(activity) {
    $("planning").close();
    $("naming").reset();
    act("record", { activity, seconds: Number(document.querySelector("[name=seconds]:checked").value) });
  }

  // A browser sends no motion with the screen off.
  function keepScreenOn(wanted) {
    if (wanted) screenLock ??= navigator.wakeLock?.request("screen").catch(() => null);
    else screenLock = void screenLock?.then((lock) => lock?.release());
  }

  $("plan").onclick = () => $("planning").showModal();
  $("add").onclick = () => {
    $("planning").showModal();
    $("name").focus();
  };
  $("naming").onsubmit = (event) => {
    event.preventDefault();
    start($("name").value);
  };
  $("finish").onclick = () => act("finish");
  $("discard").onclick = $("recording").oncancel = () => act("discard");

  return ({ activities, now, recording: current, source }) => {
    showChoices("plan-choices", activities, start);
    const isRunning = Boolean(current) && now >= current.start;
    const isOwnSensors = source === "browser";
    if (isOwnSensors && isRunning !== wasRunning && navigator.userActivation?.hasBeenActive) navigator.vibrate?.(isRunning ? 200 : 600);
    wasRunning = isRunning;
    keepScreenOn(isOwnSensors && current);
    if (!current) return $("recording").close();
    if (!$("recording").open) $("recording").showModal();
    setText("recording-title", `${isRunning ? "Recording" : "Get ready for"} ${current.activity}`);
    setText("countdown", `${Math.max(0, Math.ceil((isRunning ? current.end : current.start) - now))}`);
    const notes = {
      browser: "Pocket the phone with its screen on. It buzzes at the start and at the end.",
      termux: "Pocket the phone. It buzzes at the start and at the end.",
    };
    setText("recording-note", notes[source] ?? "");
    $("recorded").style.width = percent(Math.max(0, now - current.start) / (current.end - current.start));
  };
}
