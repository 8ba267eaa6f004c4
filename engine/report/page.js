const element = (id) => document.getElementById(id);
const { size, tile, views, pictures } = JSON.parse(element("data").textContent);
const [map, scrubber, timeline] = ["map", "scrubber", "timeline"].map(element);
const KEY = "#f08a24", REDUCED = "#2f6fb5";
const scale = 960 / Math.max(...size), columns = Math.ceil(size[0] / tile);
[map.width, map.height] = size.map((side) => Math.ceil(side * scale));

// From 30 dB below peak, as 1, to 60, as 0.
const badness = (decibels) => Math.min(Math.max((60 - decibels) / 30, 0), 1);
const heat = (share) => `hsl(${240 * (1 - share)} 90% 50%)`;
// Each tile has a byte.
const MODES = {
  actions: {
    colour: (byte) => [null, REDUCED, KEY][byte],
    legend: () => "Orange: key tile. Blue: reduced tile. Clear: interpolated.",
  },
  seconds: {
    colour: (byte) => heat(byte / 255),
    legend: (view) => `From blue, no time, to red, ${view.slowest.toPrecision(2)} s.`,
  },
  errors: {
    colour: (byte) => (byte === 255 ? null : heat(badness(byte / 2))),
    legend: () => "From blue, 60 dB below peak, to red, 30. Clear: no added error.",
  },
  none: { legend: () => "The first view layer, before the compositor." },
};

function drawMap(view, image) {
  const pen = map.getContext("2d"), mode = document.querySelector("#modes :checked").value;
  pen.reset();
  if (image) pen.drawImage(image, 0, 0, map.width, map.height);
  const side = tile * scale;
  pen.globalAlpha = 0.45;
  for (const [index, letter] of [...atob(view[mode] ?? "")].entries()) {
    const colour = MODES[mode].colour(letter.charCodeAt());
    if (!colour) continue;
    pen.fillStyle = colour;
    pen.fillRect((index % columns) * side, Math.floor(index / columns) * side, side - 1, side - 1);
  }
  element("legend").textContent = MODES[mode].legend(view);
}

function drawTimeline(chosen) {
  const pen = timeline.getContext("2d"), { width, height } = timeline, step = width / views.length;
  const box = (colour, index, top, down, across = step) => {
    pen.fillStyle = colour;
    pen.fillRect(index * step, top * height, across, down * height);
  };
  box("#f3f5f8", 0, 0, 1, width);
  for (const [index, { rendered, reduced, error }] of views.entries()) {
    box(KEY, index, 1 - rendered, rendered);
    box(`${REDUCED}70`, index, 1 - rendered - reduced, reduced);
    if (error) box("#1d2430", index, 0.98 * (1 - badness(error)), 0.02);
  }
  box("#1d243050", chosen, 0, 1, Math.max(step, 3));
}

const image = new Image();
function show() {
  const view = views[scrubber.value], picture = pictures[view.frame];
  element("place").textContent = `Frame ${view.frame}, ${view.layer}`;
  drawTimeline(scrubber.valueAsNumber);
  // A new source drops the one that is loading, so a quick drag queues nothing.
  image.onload = () => drawMap(view, image);
  if (picture) image.src = `data:image/jpeg;base64,${picture}`;
  else {
    image.onload = null;
    drawMap(view);
  }
}

function go(index) {
  scrubber.value = index;
  show();
}

document.addEventListener("input", show);
timeline.onclick = (event) => go(Math.floor((event.offsetX / timeline.clientWidth) * views.length));
for (const link of document.querySelectorAll("[data-view]")) link.onclick = () => go(link.dataset.view);
show();
