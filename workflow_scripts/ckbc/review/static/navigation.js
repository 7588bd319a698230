// Going from page to page. Each is fetched and swapped in, which is quicker than loading it, and
// lets every request say which tab it comes from.

const SETTLING_MS = 350;
const STORED_TAB = "ckbc tab";
let tab = document.body.dataset.tab;
let busy = false;
let prepare = () => {};

export function isBusy() {
  return busy;
}

// Whether the page is too new for anyone to have read it.
export function isEarly() {
  return busy || "settling" in document.body.dataset;
}

function arrive() {
  const { dataset } = document.body;
  dataset.settling = "";
  setTimeout(() => delete dataset.settling, SETTLING_MS);
  prepare();
}

function leaseAddress() {
  return document.querySelector("[data-on-leaving]")?.dataset.onLeaving;
}

function download(response, content) {
  const link = document.createElement("a");
  const names = response.headers.get("Content-Disposition");
  const encoded = names.match(/filename\*=UTF-8''(.+)/);
  link.download = encoded ? decodeURIComponent(encoded[1]) : names.match(/filename="?([^"]+)/)[1];
  link.href = URL.createObjectURL(content);
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

// With a `body` it is a POST. `remember` adds the page to the browser's history.
async function go(address, { body, stay, remember } = {}) {
  busy = true;
  document.body.setAttribute("aria-busy", "true");
  try {
    if (!body && leaseAddress()) await fetch(leaseAddress(), { method: "POST" });
    const method = body ? "POST" : "GET";
    const response = await fetch(address, { method, body, headers: { "X-Ckbc-Tab": tab } });
    if (response.headers.has("Content-Disposition")) {
      return download(response, await response.blob());
    }
    const next = new DOMParser().parseFromString(await response.text(), "text/html");
    const place = stay && response.ok ? scrollY : 0;
    document.title = next.title;
    document.body = next.body;
    if (response.ok && (!body || response.redirected)) {
      history[remember ? "pushState" : "replaceState"](null, "", response.url);
    }
    scrollTo(0, place);
    arrive();
  } catch {
    document.getElementById("unreachable").hidden = false;
  } finally {
    busy = false;
    document.body.removeAttribute("aria-busy");
  }
  const file = document.querySelector("[data-download-now]");
  file?.removeAttribute("data-download-now");
  file?.click();
}

function submit(event) {
  const { target: form, submitter } = event;
  if (event.defaultPrevented) return;
  event.preventDefault();
  if (busy) return;
  const fields = new URLSearchParams(new FormData(form, submitter));
  // Not `form.action`, which a field of that name would hide.
  const action = submitter?.getAttribute("formaction") ?? form.getAttribute("action");
  if (form.method === "post") go(action, { body: fields, stay: "stay" in form.dataset });
  else go(`${action}?${fields}`, { remember: true });
}

function follow(event) {
  const link = event.target.closest("a[href]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  go(link.href, { remember: true });
}

// `onArrival` is called for each page.
export function startNavigation(onArrival) {
  prepare = onArrival;
  document.addEventListener("submit", submit);
  document.addEventListener("click", follow);
  addEventListener("popstate", () => go(location.href));
  // The name is stored only between two loads, so that a duplicated tab does not get it too.
  addEventListener("pagehide", () => {
    sessionStorage.setItem(STORED_TAB, tab);
    if (leaseAddress()) navigator.sendBeacon(leaseAddress());
  });
  const earlier = sessionStorage.getItem(STORED_TAB);
  addEventListener("pageshow", () => sessionStorage.removeItem(STORED_TAB));
  arrive();
  if (tab && earlier) {
    tab = earlier;
    go(location.href, { stay: true });
  }
}
