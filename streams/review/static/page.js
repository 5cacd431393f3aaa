// What every page shares, and the small forms. HTML comes only from the server, which escapes it.

export const $ = (selector) => document.querySelector(selector);

let hiding;
export function say(text, failed = false) {
  const message = $("#message");
  Object.assign(message, { textContent: text, className: failed ? "failed" : "", hidden: false });
  clearTimeout(hiding);
  hiding = setTimeout(() => (message.hidden = true), failed ? 10000 : 2000);
}

/** The answer's text. A refusal throws an Error with its cause and status. */
export async function ask(path, body, method = body ? "POST" : "GET") {
  const options = { method, headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(path, options).catch(() => {
    throw new Error("The server does not answer.");
  });
  if (response.ok) return response.text();
  const lapsed = response.status === 401 && !$("#sign-in") && "your sign-in has lapsed; reload the page to sign in again";
  const stated = (await response.json().catch(() => ({}))).error?.replace(/^\w+: /, "");
  const cause = lapsed || stated || "the server has a fault; try again shortly";
  throw Object.assign(new Error(`${cause[0].toUpperCase()}${cause.slice(1)}.`), { status: response.status });
}

/** Handle the forms that match, one submission at a time, and show what fails. */
export function onSubmit(selector, handle) {
  document.addEventListener("submit", async (event) => {
    const form = event.target;
    if (!form.matches(selector)) return;
    event.preventDefault();
    const button = form.querySelector("button");
    if (button.disabled) return;
    button.disabled = true;
    try {
      await handle(Object.fromEntries(new FormData(form)), form);
    } catch (error) {
      say(error.message, true);
    } finally {
      button.disabled = false;
    }
  });
}

onSubmit("#sign-in", async (values) => {
  await ask("/review/api/session", values);
  location.reload();
});

$("#sign-out")?.addEventListener("click", () =>
  ask("/review/api/session", undefined, "DELETE").then(
    () => {
      sessionStorage.clear(); // drafts are not for the next person
      location.reload();
    },
    (error) => say(error.message, true),
  ),
);

/** The typed name, which a decision needs where nobody signs in. */
export function reviewerName() {
  const box = $("#reviewer");
  if (box && !box.value.trim()) {
    box.focus();
    throw new Error("Not recorded. Enter your name at the top of the page, and record it again.");
  }
  return box?.value;
}

/** What a form's boxes say each detector missed: a category, or null where it has none. */
export function missedIn(form) {
  const chosen = [...form.querySelectorAll(".misses select")].filter((box) => box.value);
  return Object.fromEntries(chosen.map(({ name, value }) => [name.replace("missed.", ""), value === "-" ? null : value]));
}

let tried; // what the result is about, even if the boxes have been edited since

onSubmit(".file-miss", async ({ about, reason }, form) => {
  const miss = { ...tried, about, reason, missed: missedIn(form), reviewer: reviewerName() };
  const { sample } = JSON.parse(await ask("/review/api/misses", miss));
  const receipt = form.nextElementSibling;
  receipt.querySelector("a").href = `/review/samples?status=missed&sample=${sample.event_id}`;
  receipt.hidden = false;
  form.remove();
});

onSubmit("#try", async (values) => {
  tried = values;
  $("#result").textContent = "Checking…";
  try {
    $("#result").innerHTML = await ask("/review/try", values);
  } catch (error) {
    $("#result").textContent = `Not checked. ${error.message}`;
  }
});

$("#try")?.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) $("#try").requestSubmit();
});

$(".filters")?.addEventListener("change", ({ target }) => {
  if (!target.matches("select")) return;
  if (target.name === "detector" && target.form.elements.category) target.form.elements.category.value = "";
  target.form.requestSubmit();
});

// After Back, a browser refills the boxes with what was chosen last, which is not what the page lists.
addEventListener("pageshow", ({ persisted }) => persisted && $(".filters")?.reset());

const reviewer = $("#reviewer");
if (reviewer) {
  reviewer.value = localStorage.getItem("reviewer") ?? "";
  reviewer.addEventListener("input", () => localStorage.setItem("reviewer", reviewer.value));
}
