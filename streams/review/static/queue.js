// A list of alerts or of samples: moving through it, deciding, and keeping it fresh.

import { dropDraft, likeBoxes, restoreDraft, saveDraft, ticked } from "./drafts.js";
import { $, ask, missedIn, onSubmit, reviewerName, say } from "./page.js";

const REFRESH_MS = 10000;
const { item: ITEM, views: VIEWS, keys } = $(".queue").dataset; // ITEM is "alert" or "sample"
const ACTIONS = JSON.parse(keys);
const rows = () => [...document.querySelectorAll(".row")];
const place = (id) => rows().findIndex((row) => row.dataset.id === id);
const complain = (error) => say(error.message, true);

let chosen = $("#detail article")?.dataset.id;
let showing = 0; // counts requests, so that a slow answer cannot replace a later one
let listing = 0;
let recording = false;
// A decision begun while no form could take it. Until one does, letters are its reason and never shortcuts.
let typedAhead = null;

function mark() {
  for (const row of rows()) row.ariaCurrent = row.dataset.id === chosen ? "true" : null;
}

function locate(id, remember = "replaceState") {
  const address = new URL(location);
  id ? address.searchParams.set(ITEM, id) : address.searchParams.delete(ITEM);
  history[remember](null, "", address);
  chosen = id;
  mark();
  rows()[place(id)]?.scrollIntoView({ block: "nearest" });
}

async function show(id, remember) {
  const turn = ++showing;
  locate(id, remember);
  // Until the new alert is there, nothing can be decided about the old one.
  $("#detail").inert = true;
  let html = `<p class="empty">Nothing to review.</p>`;
  try {
    if (id) html = await ask(`${VIEWS}/${encodeURIComponent(id)}${location.search}`);
  } catch (error) {
    html = `<p class="empty">This ${ITEM} could not be loaded.</p>`;
    complain(error);
  }
  if (turn !== showing) return;
  Object.assign($("#detail"), { innerHTML: html, inert: false });
  restoreForm();
  if (!recording) takeTypedAhead();
}

/** On a narrow screen the chosen one is below the list. */
function reveal() {
  if ($("#detail").offsetTop > $("#list").offsetTop) $("#detail").scrollIntoView();
}

function restoreForm() {
  restoreDraft($(".decide"));
  countTicked();
}

/** Make the form say how many alerts it would decide. */
function countTicked() {
  if (!$("#together")) return;
  const [count, all] = [ticked().length, likeBoxes().length];
  Object.assign($("#together"), { checked: count === all, indeterminate: count > 0 && count < all });
  $(".decide button").textContent = count ? `Record for ${count + 1}` : "Record";
}

function takeTypedAhead() {
  if (!typedAhead?.action || $("#detail").inert) return;
  if (!$(".decide")) return discardTypedAhead();
  $(".decide [name=reason]").value += typedAhead.reason;
  choose(typedAhead.action);
  typedAhead = null;
}

/** The alert that it was meant for is not shown. The rest of it is swallowed, up to Enter, Esc or a click. */
function discardTypedAhead() {
  if (typedAhead) typedAhead.action = null;
}

function choose(action) {
  $(`.decide [value=${action}]`).checked = true;
  $(".decide [name=reason]").focus();
  saveDraft($(".decide"));
}

async function refresh() {
  const turn = ++listing;
  const address = new URL(location);
  address.searchParams.delete(ITEM);
  const fresh = new DOMParser().parseFromString(await ask(address), "text/html");
  if (turn !== listing) return;
  const scrolled = $(".rows").scrollTop;
  const focused = document.activeElement.closest("#statuses a, #list a");
  for (const id of ["#statuses", "#list"]) $(id).replaceWith(fresh.querySelector(id));
  $(".rows").scrollTop = scrolled;
  const links = [...document.querySelectorAll("#statuses a, #list a")];
  links.find((link) => link.href === focused?.href)?.focus({ preventScroll: true });
  for (const box of document.querySelectorAll(".filters select")) {
    if (box !== document.activeElement) box.replaceWith(fresh.querySelector(`.filters [name=${box.name}]`) ?? box);
  }
  $(".notice")?.remove();
  $(".bar").after(fresh.querySelector(".notice") ?? "");
  mark();
}

function move(step) {
  const row = rows()[Math.max(place(chosen), step > 0 ? -1 : 0) + step];
  row ? show(row.dataset.id) : $(step > 0 ? "[rel=next]" : "[rel=prev]")?.click();
}

async function record(id, ruling) {
  const later = rows().slice(place(id) + 1).map((row) => row.dataset.id);
  const group = rows()[place(id)]?.dataset.group;
  let decided;
  try {
    decided = JSON.parse(await ask(`/review/api/${ITEM}s/${encodeURIComponent(id)}/decisions`, ruling));
  } catch (error) {
    if (chosen === id) error.status === 409 ? await show(id) : ($("#detail").inert = false);
    discardTypedAhead();
    throw new Error(`Not recorded. ${error.message} What you entered is kept.`);
  }
  dropDraft(id);
  say(`Recorded ${ruling.also?.length ? `${ruling.also.length + 1} alerts ` : ""}as ${decided.status}.`);
  await refresh().catch(complain);
  if (chosen !== id) return;
  // What is left of its group has taken its row, and comes first.
  const rest = group && place(id) < 0 ? rows().find((row) => row.dataset.group === group)?.dataset.id : null;
  const next = rest ?? later.find((each) => place(each) >= 0) ?? (place(id) >= 0 ? id : rows()[0]?.dataset.id);
  await show(next);
  reveal();
  if (next === id) discardTypedAhead();
}

onSubmit(".decide", async ({ action, reason, category }, form) => {
  const own = ITEM === "alert" ? { category: category || null, also: ticked() } : { missed: action === "miss" ? missedIn(form) : {} };
  const ruling = { action, reason, ...own, seen: Number(form.dataset.seen), reviewer: reviewerName() };
  recording = $("#detail").inert = true;
  document.activeElement.blur();
  try {
    await record(form.closest("article").dataset.id, ruling);
  } finally {
    recording = false;
    takeTypedAhead();
  }
});

document.addEventListener("input", ({ target }) => {
  if (!target.form?.matches(".decide")) return;
  if (target.id === "together") for (const box of likeBoxes()) box.checked = target.checked;
  countTicked();
  saveDraft(target.form);
});

document.addEventListener("click", async (event) => {
  const row = event.target.closest(".row");
  typedAhead = null;
  if (row && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    await show(row.dataset.id, row.dataset.id === chosen ? "replaceState" : "pushState");
    reveal();
  } else if (event.target.matches(".decide [type=radio]") && event.detail) {
    choose(event.target.value);
  }
});

function typeAhead(key) {
  if (key === "Escape" || (key === "Enter" && !typedAhead.action)) typedAhead = null;
  else if (key === "Backspace") typedAhead.reason = typedAhead.reason.slice(0, -1);
  else if ([...key].length === 1) typedAhead.reason += key; // not Enter: nobody decides an alert unseen
}

const KEYS = {
  j: () => recording || move(1),
  k: () => recording || move(-1),
  a: () => $("#detail").inert || $("#together")?.click(),
  "/": () => $("#search")?.focus(),
  "?": () => $("#keys").showModal(),
};

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || $("#keys").open) return;
  if (key === "Escape") target.blur();
  if (key === "Tab" || target.matches("input:not([type=radio], [type=checkbox]), select, textarea")) return;
  const action = ACTIONS[key.toLowerCase()];
  if (typedAhead) typeAhead(key);
  else if (action && (recording || $("#detail").inert)) typedAhead = { action, reason: "" };
  else if (action && $(".decide")) choose(action);
  else if (KEYS[key]) KEYS[key]();
  else return;
  event.preventDefault();
});

addEventListener("popstate", () => show(new URL(location).searchParams.get(ITEM)));
const linked = new URL(location).searchParams.has(ITEM);
locate(chosen);
restoreForm();
if (linked) reveal();

setInterval(() => {
  if (document.hidden || recording) return;
  refresh().then(() => chosen || !rows().length || show(rows()[0].dataset.id), complain);
}, REFRESH_MS);
