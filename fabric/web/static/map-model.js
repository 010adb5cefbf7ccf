// The fabric as the map sees it: devices in groups, their cables, and the marks of findings.

import { href } from "./dom.js";
import { count } from "./format.js";

/** @import { Severity } from "./severity.js" */

/**
 * @typedef {object} Answer What api/map gives.
 * @property {GroupAnswer} root
 * @property {string[]} guids
 * @property {string[]} names
 * @property {number} present
 * @property {number[][]} cables
 * @property {number[][]} lost
 * @property {{finding: number, severity: Severity, problem: string, node: number, port: number}[]} marks
 *
 * @typedef {object} GroupAnswer
 * @property {string} id
 * @property {Group["kind"]} kind
 * @property {string} name
 * @property {GroupAnswer[]} [groups]
 * @property {{name: string, tier?: number, host?: boolean, nodes: number[]}[]} [devices]
 */

/**
 * @typedef {object} Group
 * @property {string} id
 * @property {"tree" | "mesh" | "pod" | "unit" | "stray" | "tier"} kind
 * @property {string} name
 * @property {Group | undefined} parent
 * @property {Group[]} groups
 * @property {Device[]} own
 * @property {Device[]} all Its own devices, and those of its groups.
 *
 * @typedef {object} Device A switch, a host, or an adapter that is part of no host.
 * @property {string} name
 * @property {string} guid
 * @property {number} tier 0 unless it is a switch.
 * @property {boolean} host
 * @property {boolean} gone
 * @property {Group} group
 * @property {End[]} ends
 * @property {Mark[]} marks The gravest is first.
 *
 * @typedef {object} End A port that has a cable or a mark.
 * @property {Device} device
 * @property {string} guid
 * @property {string} name The node's.
 * @property {number} port
 * @property {End | undefined} peer
 * @property {boolean} lost
 * @property {Mark[]} marks Both ends of a cable have them.
 *
 * @typedef {{finding: number, severity: Severity, problem: string, href: string}} Mark
 * @typedef {{root: Group, groups: Map<string, Group>, byGUID: Map<string, Device>}} Fabric
 */

/** @param {Answer} answer @returns {Fabric} */
export function readFabric(answer) {
  /** @type {Device[]} */
  const deviceOf = [];
  /** @type {Map<string, Group>} */
  const groups = new Map();

  /** @param {GroupAnswer} from @param {Group} [parent] */
  function readGroup(from, parent) {
    /** @type {Group} */
    const group = { id: from.id, kind: from.kind, name: from.name, parent, groups: [], own: [], all: [] };
    group.own = (from.devices ?? []).map(({ name, tier = 0, host = false, nodes }) => {
      const gone = nodes.every((node) => node >= answer.present);
      const guid = answer.guids[nodes[0]];
      // A factory name is long, and tells no adapter from another.
      const device = { name: host || tier > 0 ? name : `${name.split(" ")[0]} …${guid.slice(-4)}`, guid, tier, host, gone, group, ends: [], marks: [] };
      for (const node of nodes) deviceOf[node] = device;
      return device;
    });
    group.groups = (from.groups ?? []).map((sub) => readGroup(sub, group));
    group.all = group.own.concat(group.groups.flatMap((sub) => sub.all));
    groups.set(group.id, group);
    return group;
  }

  /** @param {number} node @param {number} port */
  function addEnd(node, port, lost = false) {
    /** @type {End} */
    const end = { device: deviceOf[node], guid: answer.guids[node], name: answer.names[node], port, peer: undefined, lost, marks: [] };
    end.device.ends.push(end);
    return end;
  }

  const root = readGroup(answer.root);
  for (const cables of [answer.cables, answer.lost]) {
    for (const [a, aPort, b, bPort] of cables) {
      const [near, far] = [addEnd(a, aPort, cables === answer.lost), addEnd(b, bPort, cables === answer.lost)];
      [near.peer, far.peer] = [far, near];
    }
  }
  for (const { finding, severity, problem, node, port } of answer.marks.filter((mark) => deviceOf[mark.node])) {
    const device = deviceOf[node];
    const end = port ? (endOf(device, answer.guids[node], port) ?? addEnd(node, port)) : undefined;
    const mark = { finding, severity, problem, href: end ? cableHref(end) : deviceHref(device) };
    end?.marks.push(mark);
    end?.peer?.marks.push(mark);
    // A finding counts once. For a host's cable, that is at the host.
    (end?.peer?.device.tier === 0 && device.tier > 0 ? end.peer.device : device).marks.push(mark);
  }
  const byGUID = new Map();
  deviceOf.forEach((device, node) => byGUID.has(answer.guids[node]) || byGUID.set(answer.guids[node], device));
  return { root, groups, byGUID };
}

/** @param {Device} device @param {string} guid @param {number} port */
export function endOf(device, guid, port) {
  return device.ends.find((end) => end.port === port && end.guid === guid);
}

/**
 * Finds a group. An id such as "pod-0x2c9/2" is one tier of a group.
 * @param {Fabric} fabric
 * @param {string} id
 * @returns {Group | undefined}
 */
export function findGroup(fabric, id) {
  const [name, tier] = id.split("/");
  const parent = fabric.groups.get(name);
  if (!parent || tier === undefined) return parent;
  const own = parent.all.filter((device) => device.tier === Number(tier));
  return own.length ? { id, kind: "tier", name: tierName(Number(tier)), parent, groups: [], own, all: own } : undefined;
}

/** Returns the groups from the whole fabric down to one. @param {Group} group @returns {Group[]} */
export function lineage(group) {
  return group.parent ? [...lineage(group.parent), group] : [group];
}

/** Sorts devices by tier, the highest first. @param {Device[]} devices @returns {[number, Device[]][]} */
export function byTier(devices) {
  return [...Map.groupBy(devices, (device) => device.tier)].sort(([a], [b]) => b - a);
}

/** @param {number} tier */
export function tierName(tier) {
  return ["Hosts", "Leaves", "Spines", "Cores"][tier] ?? `Tier ${tier}`;
}

/** Counts the devices of one tier: "8 leaves", or "7 of 8 leaves" if one is gone. @param {Device[]} devices */
export function countTier(devices) {
  const [{ tier, group }] = devices;
  const present = devices.filter((device) => !device.gone).length;
  const some = present < devices.length ? `${present.toLocaleString("en")} of ` : "";
  if (tier === 0) return some + (devices.every((device) => device.host) ? count(devices.length, "host") : count(devices.length, "node"));
  const [one, many] = (lineage(group)[0].kind === "tree" && [["leaf", "leaves"], ["spine"], ["core"]][tier - 1]) || ["switch", "switches"];
  return some + count(devices.length, one, many);
}

/** Returns the count of a tier with its noun, and without. @param {Device[]} devices */
export function countWordings(devices) {
  const counted = countTier(devices);
  return [counted, counted.slice(0, counted.lastIndexOf(" "))];
}

/** Counts the devices that are not gone: "2 switches, 40 hosts". @param {Device[]} all */
export function census(all) {
  const devices = all.filter((device) => !device.gone);
  const hosts = devices.filter((device) => device.host).length;
  const switches = devices.filter((device) => device.tier > 0).length;
  const others = devices.length - hosts - switches;
  return [switches && count(switches, "switch", "switches"), hosts && count(hosts, "host"), others && count(others, "unnamed adapter")].filter(Boolean).join(", ");
}

/** @param {Group} group */
export function groupName(group) {
  return group.kind === "pod" ? `Pod ${group.name}` : group.name;
}

/** @param {Group} group */
export function groupHref(group) {
  return group.parent ? href("group", { id: group.id }) : href("");
}

/** What is gone has no view of its own, so it leads to where it was cabled. @param {Device} device @returns {string} */
export function deviceHref(device) {
  if (device.host && !device.gone) return href("host", { name: device.name });
  if (device.tier > 0 && !device.gone) return href("switch", { guid: device.guid });
  return device.ends.length ? cableHref(device.ends[0]) : groupHref(device.group);
}

/** @param {End} end */
export function cableHref(end) {
  const { guid, port } = end.peer && (end.device.gone || (end.lost && end.device.tier === 0)) ? end.peer : end;
  return href("cable", { guid, port });
}
