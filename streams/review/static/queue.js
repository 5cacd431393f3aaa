// The queue: moving through it, deciding, and keeping the list fresh.

import { $, ask, onSubmit, say } from "./page.js";

const REFRESH_MS = 10000;
const rows = () => [...document.querySelectorAll(".row")];
const place = (id) => rows().findIndex((row) => row.dataset.id === id);
const complain = (error) => say(error.message, true);

let chosen = $("#detail article")?.dataset.id;
let showing = 0; // counts requests, so that a slow answer cannot replace a later one
let listing = 0;

function mark() {
  for (const row of rows()) row.ariaCurrent = row.dataset.id === chosen ? "true" : null;
}

async function show(id) {
  const turn = ++showing;
  const address = new URL(location);
  id ? address.searchParams.set("alert", id) : address.searchParams.delete("alert");
  history.replaceState(null, "", address);
  chosen = id;
  mark();
  rows()[place(id)]?.scrollIntoView({ block: "nearest" });
  // Until the new alert is there, nothing can be decided about the old one.
  $("#detail").inert = true;
  let html = `<p class="empty">Nothing to review.</p>`;
  try {
    if (id) html = await ask(`/review/cases/${encodeURIComponent(id)}`);
  } catch (error) {
    html = `<p class="empty">This alert could not be loaded.</p>`;
    complain(error);
  }
  if (turn === showing) Object.assign($("#detail"), { innerHTML: html, inert: false });
}

async function refresh() {
  const turn = ++listing;
  const address = new URL(location);
  address.searchParams.delete("alert");
  const fresh = new DOMParser().parseFromString(await ask(address), "text/html");
  if (turn !== listing) return;
  const scrolled = $(".rows").scrollTop;
  for (const id of ["#statuses", "#list"]) $(id).replaceWith(fresh.querySelector(id));
  $(".rows").scrollTop = scrolled;
  $(".notice")?.remove();
  $(".bar").after(fresh.querySelector(".notice") ?? "");
  mark();
}

function move(step) {
  const row = rows()[Math.max(place(chosen), step > 0 ? -1 : 0) + step];
  row ? show(row.dataset.id) : $(step > 0 ? "[rel=next]" : "[rel=prev]")?.click();
}

function choose(action) {
  if ($("#detail").inert || !$(".decide")) return;
  $(`.decide [value=${action}]`).checked = true;
  $(".decide [name=reason]").focus();
}

onSubmit(".decide", async (values, form) => {
  const id = form.closest("article").dataset.id;
  const later = rows().slice(place(id) + 1).map((row) => row.dataset.id);
  const ruling = { ...values, basis: values.basis || null, seen: Number(form.dataset.seen), reviewer: $("#reviewer")?.value };
  let decided;
  try {
    decided = JSON.parse(await ask(`/review/api/alerts/${encodeURIComponent(id)}/decisions`, ruling));
  } catch (error) {
    if (error.status === 409 && chosen === id) {
      await show(id);
      $(".decide [name=reason]").value = values.reason;
    }
    throw new Error(`Not recorded. ${error.message}`);
  }
  say(`Recorded as ${decided.status}.`);
  await refresh();
  if (chosen !== id) return;
  await show(later.find((each) => place(each) >= 0) ?? (place(id) >= 0 ? id : rows()[0]?.dataset.id));
});

document.addEventListener("click", (event) => {
  const row = event.target.closest(".row");
  if (row && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    show(row.dataset.id);
  } else if (event.target.matches(".decide [type=radio]") && event.detail) {
    choose(event.target.value);
  }
});

const KEYS = {
  j: () => move(1),
  k: () => move(-1),
  c: () => choose("confirm"),
  d: () => choose("dismiss"),
  e: () => choose("escalate"),
  "/": () => $("#search").focus(),
  "?": () => $("#keys").showModal(),
};

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || $("#keys").open) return;
  if (event.key === "Escape") event.target.blur();
  if (!KEYS[event.key] || event.target.matches("input:not([type=radio]), select, textarea")) return;
  event.preventDefault();
  KEYS[event.key]();
});

setInterval(() => {
  if (document.hidden) return;
  refresh().then(() => chosen || !rows().length || show(rows()[0].dataset.id), complain);
}, REFRESH_MS);
