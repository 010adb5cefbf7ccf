// Works out from the URL which level of the map to show, and what to mark on it.

import { get } from "./api.js";
import { endOf, findGroup, lineage } from "./map-model.js";

/** @import { Device, End, Fabric, Group } from "./map-model.js" */

/**
 * @typedef {object} Choice
 * @property {Group} group The group on show, or that of the switch.
 * @property {Device} [zoomed] The switch whose ports are on show.
 * @property {End} [port] Its chosen port.
 * @property {Set<Device>} devices
 * @property {Map<End, number>} loads Both ends of each chosen cable, with the share of its rate that is in use.
 * @property {End} [weakest]
 */

/**
 * @typedef {{guid: string, port: number}} Port
 * @typedef {object} Routes What the map needs of api/route.
 * @property {{guid: string}[]} nodes
 * @property {{from: number, fromPort: number, to: number, share?: number}[]} cables
 * @property {{from: Port}} [weakest]
 */

/**
 * What is not found is not marked: the panel says why.
 * @param {Fabric} fabric @param {string} view @param {URLSearchParams} params
 * @returns {Promise<Choice>}
 */
export async function choose(fabric, view, params) {
  /** @type {Choice} */
  const choice = { group: fabric.root, devices: new Set(), loads: new Map() };
  const deviceAt = (/** @type {string} */ guid) => fabric.byGUID.get(guid);
  const endAt = (/** @type {Port} */ { guid, port }) => {
    const device = deviceAt(guid);
    return device && endOf(device, guid, port);
  };
  const markCable = (/** @type {End | undefined} */ end, load = 0) => {
    for (const each of [end, end?.peer]) if (each) choice.loads.set(each, load);
  };
  const markDevices = (/** @type {(Device | undefined)[]} */ devices) => {
    for (const device of devices) if (device) choice.devices.add(device);
    choice.group = enclosing([...choice.devices]) ?? fabric.root;
  };
  const guid = params.get("guid")?.toLowerCase() ?? "";

  switch (view) {
    case "group":
      choice.group = findGroup(fabric, params.get("id") ?? "") ?? fabric.root;
      break;
    case "switch":
    case "cable": {
      const end = endAt({ guid, port: Number(params.get("port")) });
      markCable(end);
      choice.port = [end, end?.peer].find((each) => each?.device.tier);
      const device = choice.port?.device ?? deviceAt(guid);
      if (!choice.port) markDevices([device]);
      if (device?.tier) [choice.zoomed, choice.group] = [device, device.group];
      break;
    }
    case "host": {
      const name = params.get("name")?.toLowerCase();
      const host = fabric.root.all.find((device) => device.host && device.name.toLowerCase() === name);
      markDevices([host]);
      host?.ends.forEach((end) => markCable(end));
      break;
    }
    case "search": {
      /** @type {{hits: {guid: string}[]} | undefined} */
      const found = await get(`api/search?${new URLSearchParams({ q: params.get("q") ?? "" })}`).catch(() => undefined);
      markDevices(found?.hits.map((hit) => deviceAt(hit.guid)) ?? []);
      break;
    }
    case "route": {
      /** @type {Routes | undefined} */
      const routes = await get(`api/route?${new URLSearchParams({ hosts: params.get("hosts") ?? "" })}`).catch(() => undefined);
      markDevices(routes?.nodes.map((node) => deviceAt(node.guid)) ?? []);
      routes?.cables.forEach(({ from, fromPort, share }) => markCable(endAt({ guid: routes.nodes[from].guid, port: fromPort }), share));
      choice.weakest = routes?.weakest && endAt(routes.weakest.from);
      break;
    }
  }
  return choice;
}

/** Returns the smallest group that has all the devices. @param {Device[]} devices */
function enclosing(devices) {
  const [first = [], ...others] = [...new Set(devices.map((device) => device.group))].map(lineage);
  return first.findLast((group) => others.every((groups) => groups.includes(group)));
}
