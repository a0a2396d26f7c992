// Polls the status page every POLL_MS, and charts the crawl's progress.

import { loadPage } from "./live.js";

const POLL_MS = 1000;
const MAX_SAMPLES = 600;
const [WIDTH, TOP, BOTTOM] = [320, 16, 110];

let samples = [];

function recordSample() {
  const { started, seconds, pages, rate } = document.getElementById("progress").dataset;
  if (!started) return;
  if (samples[0]?.started !== started) samples = [];
  if (samples.at(-1)?.seconds === Number(seconds)) return;
  if (samples.length >= MAX_SAMPLES) samples = samples.filter((_, index) => index % 2 === 0);
  samples.push({ started, seconds: Number(seconds), pages: Number(pages), rate: Number(rate) });
  document.getElementById("charts").hidden = false;
  document.querySelectorAll("[data-chart]").forEach(drawChart);
}

function drawChart(chart) {
  const values = samples.map((sample) => sample[chart.dataset.chart]);
  const [from, to] = [samples[0].seconds, samples.at(-1).seconds];
  const maximum = Math.ceil(Math.max(...values, 1));
  const points = samples.map(({ seconds }, index) => [
    (WIDTH * (seconds - from)) / (to - from || 1),
    BOTTOM - ((BOTTOM - TOP) * values[index]) / maximum,
  ]);
  const baseline = `${points.at(-1)[0]},${BOTTOM} 0,${BOTTOM}`;
  chart.querySelector("polyline").setAttribute("points", points.join(" "));
  chart.querySelector("polygon").setAttribute("points", `${points.join(" ")} ${baseline}`);
  chart.querySelector(".top").textContent = maximum.toLocaleString("en");
  chart.querySelector(".from").textContent = formatDuration(from);
  chart.querySelector(".to").textContent = formatDuration(to);
}

function formatDuration(seconds) {
  return `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
}

async function pollStatus() {
  recordSample();
  await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  // A refresh would collapse an expanded list.
  if (!document.hidden && !document.querySelector("main details[open]")) await loadPage(location.href);
  pollStatus();
}

pollStatus();
