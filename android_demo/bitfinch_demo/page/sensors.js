// The browser's motion events, gathered until the next request takes them.

const MOST_SAMPLES = 600;
const SIGN = /iPhone|iPad/.test(navigator.userAgent) ? -1 : 1; // Safari's acceleration points the other way

let samples = [];
let latest = 0;

function gather({ timeStamp, accelerationIncludingGravity: acceleration, rotationRate: rotation }) {
  if (acceleration?.x == null || timeStamp <= latest) return; // a computer without sensors sends nulls
  latest = timeStamp;
  const turning = [rotation?.alpha, rotation?.beta, rotation?.gamma].map((value) => value ?? 0);
  samples.push([timeStamp / 1000, ...["x", "y", "z"].map((axis) => SIGN * acceleration[axis]), ...turning]);
  if (samples.length > MOST_SAMPLES) samples.shift();
}

export function listen(wanted) {
  (wanted ? addEventListener : removeEventListener)("devicemotion", gather);
}

export const mayNeedPermission = () => !latest && Boolean(window.DeviceMotionEvent?.requestPermission);

// Only a tap may ask.
export async function askPermission() {
  await DeviceMotionEvent.requestPermission();
  listen(false);
  listen(true);
}

export function takeBatch() {
  const batch = samples.length ? { samples, sent: Math.max(latest, performance.now()) / 1000 } : undefined;
  samples = [];
  return batch;
}
