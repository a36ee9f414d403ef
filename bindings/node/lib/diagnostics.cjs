// Tells the diagnostics channel "tenure" of waits, outages and losses.

const channel = require("node:diagnostics_channel").channel("tenure");

/** @param {import("../index.js").Diagnostic} news */
function publish(news) {
  channel.publish(news);
}

module.exports = { publish };
