"use strict";
// Names come from Kafka clients, so they enter the page only as text nodes, through element().

const STAGES = ["request queue", "local", "remote", "response queue", "send"];
const POLL_MS = 500;
// A lab that is suspended accepts a request and never answers.
const PATIENCE_MS = 2000;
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

// redraw fills a node from data, unless it shows that data already, which keeps the user's selection.
const drawn = new WeakMap();
function redraw(node, data, children) {
  const key = JSON.stringify(data);
  if (drawn.get(node) === key) return;
  drawn.set(node, key);
  node.replaceChildren(...children());
}

const notices = {control: "", poll: ""};
function notify(kind, text) {
  notices[kind] = text;
  setText(byId("notice"), notices.poll || notices.control);
  byId("notice").hidden = !byId("notice").textContent;
  document.querySelector("main").classList.toggle("stale", Boolean(notices.poll));
}

// drawChips shows the first few of a total.
function drawChips(node, list, total, chip) {
  const more = total - list.length;
  redraw(node, [list, total], () => total === 0 ? [element("small", "", "nothing")] :
    [...list.map(chip), ...(more > 0 ? [element("small", "", `and ${more} more`)] : [])]);
}

// drawIfAny is drawChips for a list that is hidden, with its heading, while it is empty.
function drawIfAny(node, list, total, chip) {
  node.parentElement.hidden = total === 0;
  drawChips(node, list, total, chip);
}

const faultChip = (...children) => element("span", "chip fault", ...children);
const groupChip = name => element("span", "chip group", name);
const leadChip = led => element("span", led.topic.startsWith("__") ? "chip internal" : "chip",
  led.topic, element("small", "", `×${led.partitions}`));

// Cards are made once and updated in place, so that a button keeps its focus and never misses a click.
function cardOf(broker) {
  let card = byId(`broker-${broker.id}`);
  if (!card) {
    card = byId("broker-card").content.firstElementChild.cloneNode(true);
    card.id = `broker-${broker.id}`;
    card.querySelector("h2").append(`Broker ${broker.id}`);
    card.querySelector("button").addEventListener("click", event => {
      // The second click of a double click would meet the opposite action.
      if (event.detail <= 1) control(event.currentTarget, broker.id);
    });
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
  drawIfAny(part(".faults"), broker.faults, broker.faults.length, fault => faultChip(fault));
  drawChips(part(".leads"), broker.leads, broker.led_topics, leadChip);
  drawChips(part(".coordinates"), broker.coordinates, broker.coordinated, groupChip);
  drawIfAny(part(".transactions"), broker.transactions, broker.open_transactions, groupChip);
}

function drawBrokers(brokers) {
  brokers.forEach(drawBroker);
  // Ids run from 1, so the cards of a former lab with more brokers are the last ones.
  for (const card of [...byId("brokers").children].slice(brokers.length)) card.remove();
}

function drawTroubles({offline, offline_count, injected}) {
  byId("troubles").hidden = offline_count + injected.length === 0;
  drawIfAny(byId("offline"), offline, offline_count, name => faultChip(name));
  drawIfAny(byId("injected"), injected, injected.length,
    fault => faultChip(fault.args.join(" "), element("small", "", `struck ${fault.struck}`)));
}

function gauge(name, stage, value, full, caption) {
  const node = element("div", `gauge ${stage}`, element("b", "", value), element("small", "", caption));
  node.style.setProperty("--fill", `${full > 0 ? Math.min(100, 100 * value / full) : 0}%`);
  const cell = element("td", "", node);
  cell.dataset.stage = name; // a narrow page shows it in place of the table's head
  return cell;
}

// A connection has one request inside the broker at most, so the connections bound every queue.
function pipelineRow({id, status, pipeline: p}) {
  const parked = p.parked_produces + p.parked_fetches;
  return element("tr", status, element("th", "", id),
    gauge("Network", "", p.connections, 0, `connections, ${p.network_threads} threads`),
    gauge("Request queue", "stage0", p.request_queue, Math.min(p.request_queue_limit, p.connections),
      `waiting (limit ${p.request_queue_limit})`),
    gauge("Handlers busy", "stage1", p.busy_handlers, p.handlers, `of ${p.handlers}`),
    gauge("Purgatory", "stage2", parked, p.connections, `(${p.parked_produces} Produce, ${p.parked_fetches} Fetch)`),
    gauge("Response queues", "stage3", p.response_queue, p.connections, "waiting"));
}

const sum = values => values.reduce((a, b) => a + b, 0);
const milliseconds = ms => `${ms >= 10 ? Math.round(ms) : ms.toFixed(ms < 0.1 && ms > 0 ? 2 : 1)} ms`;

// axisStep returns the round number of which four cover the peak.
function axisStep(peak) {
  const magnitude = 10 ** Math.floor(Math.log10(peak / 4));
  return [1, 2, 2.5, 5, 10].map(n => n * magnitude).find(step => 4 * step >= peak);
}

// axisLabel changes to seconds, so that a label never outgrows the margin.
function axisLabel(ms, step) {
  const [value, unit] = step >= 1000 ? [ms / 1000, "s"] : [ms, "ms"];
  return `${Number(value.toPrecision(3))} ${unit}`;
}

function drawGraph(points, seconds) {
  const graph = byId("graph");
  const {width, height} = graph.getBoundingClientRect();
  const left = 64, top = 8, bottom = height - 20, slot = (width - left) / seconds;
  const step = axisStep(Math.max(0.04, ...points.map(point => sum(point.stages_ms))));
  const y = ms => bottom - (bottom - top) * ms / (4 * step);
  const shapes = [];
  for (let i = 0; i <= 4; i++) {
    shapes.push(shape("line", {x1: left, x2: width, y1: y(i * step), y2: y(i * step)}),
      shape("text", {x: left - 8, y: y(i * step) + 4, "text-anchor": "end"}, axisLabel(i * step, step)));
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

function misrouteItem(m) {
  const owner = m.owner === null ? "which had no owner" : `which is on broker ${m.owner}`;
  return element("li", "",
    `${m.request} reached broker ${m.broker} for `, element("bdi", "", element("b", "", m.item)), `, ${owner}`,
    element("small", "", `${new Date(m.time).toLocaleTimeString([], {hour12: false})} · `,
      element("bdi", "", m.client_id), " · ", element("span", "code", m.code)));
}

function draw(state) {
  setText(byId("bootstrap"), state.brokers.map(broker => broker.address).join(","));
  setText(byId("controllers"), state.controllers.join(","));
  byId("controller-line").hidden = state.controllers.length === 0;
  drawTroubles(state);
  drawBrokers(state.brokers);
  byId("pipeline").replaceChildren(...state.brokers.map(pipelineRow));
  drawGraph(state.produce, state.history_seconds);
  byId("no-misroutes").hidden = state.misroutes.length > 0;
  redraw(byId("misroutes"), state.misroutes, () => state.misroutes.map(misrouteItem));
}

// A click refreshes beside the poll, so an answer that has been overtaken is dropped.
let latestRefresh = 0;

async function refresh() {
  const thisRefresh = ++latestRefresh;
  try {
    const state = await (await fetch("/api/state", {signal: AbortSignal.timeout(PATIENCE_MS)})).json();
    if (thisRefresh !== latestRefresh) return;
    draw(state);
    notify("poll", "");
  } catch (error) {
    notify("poll", `The lab does not answer, so this is its last known state (${error.message}).`);
  }
}

// A busy button is only marked as disabled, since one that really is loses the keyboard's focus.
async function control(button, id) {
  if (button.ariaDisabled === "true") return;
  button.ariaDisabled = "true";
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
  button.ariaDisabled = "false";
}

(async function poll() {
  await refresh();
  setTimeout(poll, POLL_MS);
})();
