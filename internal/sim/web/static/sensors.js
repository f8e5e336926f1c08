// A card for each sensor, showing one output of its newest frame.
import { arrange, byId, count, duration, setText } from "./dom.js";
import { get } from "./server.js";
import { Viewer } from "./viewer.js";

let cards = new Map();

async function update(card, sensor) {
  const view = card.offer(sensor.views), wanted = `${sensor.version} ${view?.name}`;
  try {
    if (!view) card.clear(sensor.frames ? "None of its outputs is a picture or a cloud." : "");
    else if (wanted !== card.showing) await card.show(await get("output", { sensor: sensor.name, published: sensor.published, output: view.name }), view);
    card.showing = wanted;
  } catch (error) { // an earlier picture would pass for this frame's
    card.clear(`This frame could not be fetched: ${error.message}`);
    card.showing = null;
  }
  const frame = sensor.frames ? `frame ${count(sensor.frames - 1)} · ${sensor.age < 1 ? "just now" : `${duration(sensor.age)} ago`}` : "no frame yet";
  setText(card.note, [sensor.type, sensor.published && "published", frame].filter(Boolean).join(" · "));
  setText(card.error, sensor.error);
  card.element.classList.toggle("ended", !!sensor.error);
}

export async function showSensors() {
  const sensors = await (await get("sensors")).json(), keyOf = (s) => JSON.stringify([s.published, s.name, s.type]);
  cards = new Map(sensors.map((s) => [keyOf(s), cards.get(keyOf(s)) ?? new Viewer(s.name)]));
  arrange(byId("sensors"), [...cards.values()].map((card) => card.element));
  byId("no-sensors").hidden = sensors.length > 0;
  await Promise.allSettled(sensors.map((s) => update(cards.get(keyOf(s)), s)));
}
