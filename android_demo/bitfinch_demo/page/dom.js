// Small helpers for the page's elements. Names only ever enter them as text.

const HUES = [26, 335, 215, 88, 268, 168, 50, 192, 0, 300, 240, 130];

export const $ = (id) => document.getElementById(id);

export const percent = (share) => `${Math.round(100 * share)}%`;

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

// Writing the same text again would make a screen reader repeat it.
export function setText(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

export function element(tag, text = "") {
  return Object.assign(document.createElement(tag), { textContent: text });
}

// Gives it the activity's colour, or grey.
export function tint(target, activities, activity) {
  const index = activities.indexOf(activity);
  target.classList.add("tinted");
  target.style.setProperty("--hue", index < 0 ? "" : HUES[index % HUES.length]);
  return target;
}

// A button for each activity, and with `orNone` one more that gives null. They are made anew only when the activities
// change, so that none vanishes under a thumb.
export function showChoices(id, activities, choose, orNone = false) {
  const key = JSON.stringify(activities);
  if ($(id).dataset.key === key) return;
  $(id).dataset.key = key;
  const buttons = [...activities, ...(orNone ? [null] : [])].map((activity) => {
    const button = tint(element("button", activity ?? "none of these"), activities, activity);
    button.onclick = () => choose(activity);
    return button;
  });
  $(id).replaceChildren(...buttons);
}

// A cleared canvas to draw on in CSS pixels, or null while it is hidden.
export function surface(id) {
  const canvas = $(id);
  const { clientWidth: width, clientHeight: height } = canvas;
  if (!width) return null;
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.lineJoin = pen.lineCap = "round";
  pen.font = "12px system-ui, sans-serif";
  const style = getComputedStyle(canvas);
  const colour = (name) => style.getPropertyValue(`--${name}`);
  return {
    width,
    height,
    line(points, name, thickness, dashes = []) {
      pen.beginPath();
      for (const point of points) pen.lineTo(...point);
      pen.setLineDash(dashes);
      Object.assign(pen, { strokeStyle: colour(name), lineWidth: thickness }).stroke();
    },
    label(text, x, y, align = "left") {
      Object.assign(pen, { fillStyle: colour("faint"), textAlign: align }).fillText(text, x, y);
    },
  };
}
