"use strict";
// Names come from Kafka clients, so they enter the page only as text nodes, through element().

const STAGES = ["request queue", "local", "remote", "response queue", "send"];
const POLL_MS = 500;
const byId = id => document.getElementById(id);

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

function shape(tag, attributes, ...children) {
  const node = document.createElementNS(byId("graph").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// Setting equal text again would clear the user's selection.
function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

const notices = {control: "", poll: ""};
function notify(kind, text) {
  notices[kind] = text;
  setText(byId("notice"), notices.poll || notices.control);
  byId("notice").hidden = !byId("notice").textContent;
}

function chips(list, total, chip) {
  const more = total - list.length;
  if (total === 0) return [element("small", "", "nothing")];
  return [...list.map(chip), ...(more > 0 ? [element("small", "", `and ${more} more`)] : [])];
}

// Cards are made once and updated in place, so that a button keeps its focus and never misses a click.
function cardOf(broker) {
  let card = byId(`broker-${broker.id}`);
  if (!card) {
    card = byId("broker-card").content.firstElementChild.cloneNode(true);
    card.id = `broker-${broker.id}`;
    card.querySelector("h2").append(`Broker ${broker.id}`);
    card.querySelector("button").addEventListener("click", event => control(event.currentTarget, broker.id));
    byId("brokers").append(card);
  }
  return card;
}

function drawBroker(broker) {
  const card = cardOf(broker);
  const part = selector => card.querySelector(selector);
  const action = {running: "Stop", stopped: "Start", hung: "Resume"}[broker.status];
  card.className = `panel broker ${broker.status}`;
  setText(part(".status"), broker.status);
  setText(part(".address"), broker.address + (broker.rack ? ` · rack ${broker.rack}` : ""));
  setText(part("button"), action);
  part("button").dataset.fault = `${action.toLowerCase()}-broker`;
  part("button").ariaLabel = `${action} broker ${broker.id}`;
  part(".controller").hidden = !broker.controller;
  part(".leads").replaceChildren(...chips(broker.leads, broker.led_topics,
    led => element("span", led.topic.startsWith("__") ? "chip internal" : "chip", led.topic, element("small", "", `×${led.partitions}`))));
  part(".coordinates").replaceChildren(...chips(broker.coordinates, broker.coordinated,
    group => element("span", "chip group", group)));
}

function gauge(stage, value, full, caption) {
  const node = element("div", `gauge ${stage}`, element("b", "", value), element("small", "", caption));
  node.style.setProperty("--fill", `${full > 0 ? Math.min(100, 100 * value / full) : 0}%`);
  return element("td", "", node);
}

// A connection has one request inside the broker at most, so the connections bound every queue.
function pipelineRow({id, status, pipeline: p}) {
  const parked = p.parked_produces + p.parked_fetches;
  return element("tr", status, element("th", "", id),
    gauge("", p.connections, 0, `connections, ${p.network_threads} threads`),
    gauge("stage0", p.request_queue, Math.min(p.request_queue_limit, p.connections), `waiting (limit ${p.request_queue_limit})`),
    gauge("stage1", p.busy_handlers, p.handlers, `of ${p.handlers}`),
    gauge("stage2", parked, p.connections, `(${p.parked_produces} Produce, ${p.parked_fetches} Fetch)`),
    gauge("stage3", p.response_queue, p.connections, "waiting"));
}

const sum = values => values.reduce((a, b) => a + b, 0);
const milliseconds = ms => `${ms >= 10 ? Math.round(ms) : ms.toFixed(ms < 0.1 && ms > 0 ? 2 : 1)} ms`;

// axisStep returns the round number of which four cover the peak.
function axisStep(peak) {
  const magnitude = 10 ** Math.floor(Math.log10(peak / 4));
  return [1, 2, 2.5, 5, 10].map(n => n * magnitude).find(step => 4 * step >= peak);
}

function drawGraph(points, seconds) {
  const graph = byId("graph");
  const {width, height} = graph.getBoundingClientRect();
  const left = 54, top = 8, bottom = height - 20, slot = (width - left) / seconds;
  const step = axisStep(Math.max(0.04, ...points.map(point => sum(point.stages_ms))));
  const y = ms => bottom - (bottom - top) * ms / (4 * step);
  const shapes = [];
  for (let i = 0; i <= 4; i++) {
    shapes.push(shape("line", {x1: left, x2: width, y1: y(i * step), y2: y(i * step)}),
      shape("text", {x: left - 8, y: y(i * step) + 4, "text-anchor": "end"}, `${Number((i * step).toPrecision(3))} ms`));
  }
  for (const [ago, anchor] of [[seconds, "start"], [seconds / 2, "middle"], [0, "end"]]) {
    shapes.push(shape("text", {x: width - ago * slot, y: height - 4, "text-anchor": anchor}, ago ? `${ago} s ago` : "now"));
  }
  points.forEach((point, i) => {
    let below = 0;
    if (point.requests > 0) point.stages_ms.forEach((ms, stage) => {
      below += ms;
      shapes.push(shape("rect", {
        class: `stage${stage}`, x: width - (points.length - i) * slot, width: slot * 0.82, y: y(below), height: bottom - y(ms),
      }));
    });
  });
  graph.replaceChildren(...shapes);

  const latest = points.findLast(point => point.requests > 0);
  byId("no-produce").hidden = Boolean(latest);
  byId("legend").replaceChildren(...STAGES.map((name, stage) =>
    element("li", `stage${stage}`, name, element("b", "", latest ? milliseconds(latest.stages_ms[stage]) : ""))));
}

function drawMisroutes(misroutes) {
  byId("misroute-table").hidden = misroutes.length === 0;
  byId("no-misroutes").hidden = misroutes.length > 0;
  byId("misroutes").replaceChildren(...misroutes.map(m => element("tr", "",
    element("td", "", new Date(m.time).toLocaleTimeString([], {hour12: false})),
    element("td", "", m.client_id),
    element("td", "", m.request, element("small", "", m.code)),
    element("td", "", m.broker))));
}

// A click refreshes beside the poll, so an answer that has been overtaken is dropped.
let latestRefresh = 0;

async function refresh() {
  const thisRefresh = ++latestRefresh;
  try {
    const state = await (await fetch("/api/state")).json();
    if (thisRefresh !== latestRefresh) return;
    setText(byId("bootstrap"), state.brokers.map(broker => broker.address).join(","));
    state.brokers.forEach(drawBroker);
    byId("pipeline").replaceChildren(...state.brokers.map(pipelineRow));
    drawGraph(state.produce, state.history_seconds);
    drawMisroutes(state.misroutes);
    notify("poll", "");
  } catch (error) {
    notify("poll", `The lab does not answer, so this is its last known state (${error.message}).`);
  }
}

async function control(button, id) {
  button.disabled = true;
  try {
    const reply = await fetch("/api/faults", {
      method: "POST", headers: {"Content-Type": "application/json"},
      body: JSON.stringify({fault: button.dataset.fault, args: [String(id)]}),
    });
    notify("control", reply.ok ? "" : await reply.text());
  } catch (error) {
    notify("control", error.message);
  }
  await refresh();
  button.disabled = false;
}

(async function poll() {
  await refresh();
  setTimeout(poll, POLL_MS);
})();
